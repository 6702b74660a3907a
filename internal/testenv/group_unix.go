//go:build unix

package testenv

import (
	"os/exec"
	"syscall"
)

// ownGroup makes cmd lead a new process group.
func ownGroup(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
}
