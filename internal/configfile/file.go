// Package configfile reads slowmode.yaml. It reports every mistake at once,
// each with its line, and no message that it writes shows a secret.
package configfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/identity"
)

// DefaultName is the file that commands read when none is named.
const DefaultName = "slowmode.yaml"

// Off is the value of Listen or Admin when that listener is not wanted.
const Off = "off"

// The dialects of ForwardAuth.
const (
	Caddy   = "caddy"
	Nginx   = "nginx"
	Traefik = "traefik"
)

const maxFileSize = 1 << 20

// File is a valid configuration, with defaults filled in, values in one
// spelling and paths made absolute.
type File struct {
	// Dir is the absolute path of the folder that holds the file.
	Dir string
	// Listen and Admin are "host:port", "unix:/path" or Off.
	Listen, Admin string
	// Upstream is "http://host", "https://host", "unix:/path" or empty.
	Upstream string
	// Store is a URL for storeurl.Open. It may hold a password.
	Store string
	// ForwardAuth is Caddy, Nginx, Traefik or empty.
	ForwardAuth string
	// TLS names PEM files. Both are empty when Listen speaks plain HTTP.
	TLS struct{ Cert, Key string }
	// At most one of JWT and Ask is set. Guard.User then knows nobody, until
	// whoever serves requests replaces it.
	JWT *identity.JWT
	Ask *identity.Ask
	// Guard lacks only the store and the logger.
	Guard slowmode.Config
}

// Flags are values from the command line. Those that are set beat the file's,
// and their paths are relative to the working directory.
type Flags struct {
	Listen, Upstream, Admin, Store string
}

// Load reads the file at path. A file with mistakes gives an *Error.
func Load(path string) (*File, error) { return Flags{}.Load(path) }

// Parse is Load for a file that was already read.
func Parse(name string, data []byte) (*File, error) { return newReader(name).parse(data) }

// LoadRules is Load for commands that serve nothing: the file need not name an app.
func LoadRules(path string) (*File, error) {
	r := newReader(path)
	r.rulesOnly = true
	return r.load()
}

// Load reads the file at path and applies the flags.
func (f Flags) Load(path string) (*File, error) {
	r := newReader(path)
	r.flags = f
	return r.load()
}

// WithoutFile returns the configuration that the flags give alone: one rule,
// which limits all writes by address.
func (f Flags) WithoutFile() (*File, error) {
	r := newReader("")
	r.flags = f
	return r.parse([]byte(`rules: [{name: writes, match: "POST,PUT,PATCH,DELETE /**", limit: 30 per 1m}]`))
}

func (r *reader) load() (*File, error) {
	source, err := os.Open(r.name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; write one with \"slowmode init\", or name another with --config", r.name)
	} else if err != nil {
		return nil, err
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	return r.parse(data)
}

func (r *reader) parse(data []byte) (*File, error) {
	dir, err := filepath.Abs(filepath.Dir(r.name))
	if err != nil {
		return nil, err
	}
	root, mistake := parseYAML(data)
	if mistake != nil {
		return nil, &Error{File: r.name, Mistakes: []Mistake{*mistake}}
	}
	file := &File{Dir: dir, Listen: "127.0.0.1:8080", Admin: "127.0.0.1:8081", Store: "sqlite:slowmode.db"}
	r.readFile(root, file)
	r.validate(file)
	if err := r.err(); err != nil {
		return nil, err
	}
	return file, nil
}
