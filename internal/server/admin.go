package server

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/slowmode/slowmode/admin"
	"github.com/slowmode/slowmode/internal/configfile"
	"github.com/slowmode/slowmode/internal/storeurl"
)

// newAdmin makes the admin listener's handler, and logs how to get in.
func (s *Server) newAdmin(file *configfile.File, o Options) (http.Handler, error) {
	token, source := o.AdminToken, "$SLOWMODE_ADMIN_TOKEN"
	if token == "" {
		source = cmp.Or(o.TokenFile, filepath.Join(file.Dir, "slowmode.token"))
		var err error
		if token, err = keepToken(source); err != nil {
			return nil, fmt.Errorf("cannot keep the admin token (%w); set SLOWMODE_ADMIN_TOKEN, or name a writable file in SLOWMODE_ADMIN_TOKEN_FILE", err)
		}
	}
	handler, err := admin.New(s.guard, admin.Options{Token: token, APIToken: o.APIToken, Store: storeurl.Kind(file.Store)})
	if err != nil {
		return nil, err
	}
	url := s.AdminAddr()
	if !strings.HasPrefix(url, "unix:") {
		url = "http://" + url + "/"
	}
	s.log.Info("open the panel and sign in with the admin token", "url", url, "token_in", source)
	return handler, nil
}

// keepToken returns the token in the file at path. The first call makes it.
func keepToken(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := createOnce(path, rand.Text()+"\n"); err != nil {
			return "", err
		}
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	if token == "" {
		return "", fmt.Errorf("%s is empty; remove it to get a new token", path)
	}
	return token, nil
}

// createOnce writes a file that only its owner can read, unless another
// instance was quicker.
func createOnce(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
