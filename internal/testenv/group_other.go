//go:build !unix

package testenv

import (
	"errors"
	"os/exec"
)

// ownGroup makes cmd fail to start: without process groups its children would outlive the test.
func ownGroup(cmd *exec.Cmd) {
	cmd.Err = errors.New("tests that start processes need a Unix system")
}
