//go:build unix

package testenv

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestFreePortIsClaimed(t *testing.T) {
	port := FreePort(t)
	if claim, err := net.Listen("tcp", loopback(port+portCount)); err == nil {
		claim.Close()
		t.Errorf("another test could claim port %d too", port)
	}
	server, err := net.Listen("tcp", loopback(port))
	if err != nil {
		t.Fatal(err)
	}
	server.Close()
}

func TestGrandchildrenDieWithTheTestProcess(t *testing.T) {
	Need(t, "sleep")
	const role = "TESTENV_DOOMED"
	if os.Getenv(role) != "" {
		server := exec.Command("/bin/sh", "-c", "sleep 600 & echo started; wait")
		server.ExtraFiles = []*os.File{os.NewFile(3, "lifeline")}
		started := Start(t, server)
		Eventually(t, "the grandchild", func() bool { return started.Output() != "" })
		fmt.Println("ready")
		t.Fatal(started.Wait())
	}

	// The pipe ends once every process that inherited its other end is dead.
	watch, lifeline, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer watch.Close()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), role+"=1", "TMPDIR="+t.TempDir())
	cmd.ExtraFiles = []*os.File{lifeline}
	doomed := Start(t, cmd)
	lifeline.Close()
	Eventually(t, "the test process", func() bool { return strings.Contains(doomed.Output(), "ready") })

	doomed.Signal(syscall.SIGKILL)
	if err := watch.SetReadDeadline(time.Now().Add(patience)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(watch); err != nil {
		t.Errorf("a process outlived the test that started it: %v", err)
	}
}
