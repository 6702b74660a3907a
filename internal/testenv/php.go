package testenv

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// ServePHP serves a folder with PHP's own web server and returns its URL. Four
// workers handle requests at once, so that the app's races are real.
func ServePHP(t testing.TB, root string) string {
	t.Helper()
	addr, scratch := FreeAddr(t), t.TempDir()
	cmd := exec.Command(Need(t, "php"),
		"-d", "opcache.enable_cli=1",
		"-d", "display_errors=0",
		"-d", "sendmail_path=true",
		"-d", "session.save_path="+scratch,
		"-d", "upload_tmp_dir="+scratch,
		"-d", "upload_max_filesize=8M",
		"-S", addr, "-t", root)
	cmd.Env = append(os.Environ(), "PHP_CLI_SERVER_WORKERS=4")
	Start(t, cmd)
	WaitPort(t, addr)
	return "http://" + addr
}

// copyApp makes a private copy of the app that a Debian package put in /usr/share.
func copyApp(t testing.TB, name string) (root string) {
	t.Helper()
	source := filepath.Join("/usr/share", name)
	if _, err := os.Stat(source); err != nil {
		missing(t, "Debian's package "+name)
	}
	root = filepath.Join(t.TempDir(), name)
	if err := copyReadable(source, root); err != nil {
		t.Fatal(err)
	}
	return root
}

// copyReadable copies a tree and what its links lead to. It leaves out what
// only root may read, as Debian has it for DokuWiki's "testing" plugin.
func copyReadable(from, to string) error {
	entries, err := os.ReadDir(from)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil
	case errors.Is(err, syscall.ENOTDIR):
		content, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		return os.WriteFile(to, content, 0o644)
	case err != nil:
		return err
	}
	if err := os.Mkdir(to, 0o755); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := copyReadable(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}
