// Package storeurl opens the store that the setting "store" names. No error
// quotes a URL, which may hold a password.
package storeurl

import (
	"context"
	"errors"
	neturl "net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9/logging"

	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/mysql"
	"github.com/slowmode/slowmode/store/postgres"
	"github.com/slowmode/slowmode/store/redis"
	"github.com/slowmode/slowmode/store/sqlite"
)

// Kind returns "memory", "sqlite", "redis", "postgres" or "mysql", or "" if url
// names none of them.
func Kind(url string) string {
	scheme, _, hasScheme := strings.Cut(strings.ToLower(strings.TrimSpace(url)), ":")
	if !hasScheme {
		if scheme == "memory" {
			return scheme
		}
		return ""
	}
	switch {
	case scheme == "sqlite", scheme == "sqlite3":
		return "sqlite"
	case scheme == "postgres", scheme == "postgresql":
		return "postgres"
	case scheme == "mysql", scheme == "mariadb":
		return "mysql"
	case strings.HasPrefix(scheme, "redis"), strings.HasPrefix(scheme, "valkey"):
		return "redis"
	}
	return ""
}

// Check reports what is wrong with url, without opening anything.
func Check(url string) error {
	switch Kind(url) {
	case "memory":
		return nil
	case "sqlite":
		if path := Path(url, ""); path == "" || path == ":memory:" {
			return errors.New("it names no file: write sqlite:slowmode.db, or memory")
		}
		return nil
	case "redis":
		return redis.CheckURL(url)
	case "postgres":
		return postgres.CheckURL(url)
	case "mysql":
		return mysql.CheckURL(url)
	}
	return errors.New("it is no kind of store: write memory, sqlite:FILE, redis://…, postgres://… or mysql://…")
}

// Path returns the file of a SQLite store, and "" for any other. What follows
// "sqlite:" or "sqlite://" is taken as it is, relative to baseDir.
func Path(url, baseDir string) string {
	if Kind(url) != "sqlite" {
		return ""
	}
	_, path, _ := strings.Cut(strings.TrimSpace(url), ":")
	path = strings.TrimPrefix(strings.TrimSpace(path), "//")
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(baseDir, path)
}

// The Redis client would log every failed connection. The guard reports an outage once.
var silenceRedis = sync.OnceFunc(logging.Disable)

// Open opens the store. For "memory" it returns nil, which a guard takes for its own table.
func Open(ctx context.Context, url, baseDir string) (store.Store, error) {
	if err := Check(url); err != nil {
		return nil, err
	}
	switch Kind(url) {
	case "sqlite":
		return sqlite.Open(ctx, Path(url, baseDir))
	case "redis":
		silenceRedis()
		return redis.Open(ctx, anchorFiles(url, baseDir))
	case "postgres":
		return postgres.Open(ctx, anchorFiles(url, baseDir))
	case "mysql":
		return mysql.Open(ctx, anchorFiles(url, baseDir))
	}
	return nil, nil
}

var fileOption = regexp.MustCompile(`[?&](tls|ssl)[-_]?(ca|ca_certs|rootcert|cert|certfile|key|keyfile)=[^&]+`)

// anchorFiles makes the certificates and keys that url names relative to baseDir.
func anchorFiles(url, baseDir string) string {
	return fileOption.ReplaceAllStringFunc(url, func(option string) string {
		name, value, _ := strings.Cut(option, "=")
		path, err := neturl.QueryUnescape(value)
		if err != nil || filepath.IsAbs(path) || path == "system" { // PostgreSQL's word for the system's roots
			return option
		}
		return name + "=" + neturl.QueryEscape(filepath.Join(baseDir, path))
	})
}
