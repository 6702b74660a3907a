package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

// shownOutput is how much of a process's last output a failed test shows.
const shownOutput = 8 << 10

// A Process is a running command and the children it has started.
type Process struct {
	t       testing.TB
	cmd     *exec.Cmd
	logPath string
	quiet   bool // its output is of no use to a failure elsewhere in the test
	killAll func()
	exited  chan struct{}
	err     error // set before exited is closed
}

// Start runs cmd in a process group of its own. The group is killed when the
// command exits, when the test ends, or when the test process dies. Output that
// cmd does not send elsewhere is kept, and shown if the test fails.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, logPath: filepath.Join(t.TempDir(), "output"), exited: make(chan struct{})}
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	ownGroup(cmd)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	if p.killAll, err = atExit("kill", "-s", "KILL", "--", strconv.Itoa(-p.PID())); err != nil {
		_ = cmd.Process.Kill()
		t.Fatal(err)
	}
	go func() {
		p.err = cmd.Wait()
		p.killAll()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if output := p.Output(); t.Failed() && !p.quiet && output != "" {
			t.Logf("output of %s:\n%s", filepath.Base(cmd.Path), output[max(0, len(output)-shownOutput):])
		}
	})
	return p
}

// PID returns the process's id, which is also its group's.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends sig to the process, not to its children.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		p.t.Errorf("sending %v to %s: %v", sig, p.cmd.Path, err)
	}
}

// Kill ends the process and its children as kill -9 does, and waits for the process.
func (p *Process) Kill() {
	p.killAll()
	<-p.exited
}

// Stop asks the process to end, with SIGTERM, and waits for it.
func (p *Process) Stop() error {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait waits for the process to exit, and returns what exec.Cmd.Wait did.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Output returns what the process has written so far.
func (p *Process) Output() string {
	output, err := os.ReadFile(p.logPath)
	if err != nil {
		p.t.Error(err)
	}
	return string(output)
}

// atExit runs a shell command once: when the returned function is called, or
// else when this process dies. A shell waits for its input to close, which
// happens even after a panic or kill -9, when no cleanup runs. The caller must
// keep the function reachable, or the garbage collector closes that input.
func atExit(command ...string) (now func(), err error) {
	shell := exec.Command("/bin/sh", append([]string{"-c", `read -r _; "$@"`, "sh"}, command...)...)
	ownGroup(shell) // Out of reach of the Ctrl-C that ends the tests.
	input, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() {
		_ = input.Close()
		_ = shell.Wait()
	}), nil
}
