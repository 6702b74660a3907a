// Package dsn reads the URLs of database servers. Its errors never quote a URL,
// since any part of a malformed one may be a piece of the password.
package dsn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

// ConnectTimeout bounds one attempt to connect, so that a host that stays silent
// does not tie up the pool.
const ConnectTimeout = 3 * time.Second

const openTimeout = 10 * time.Second

// URL is a server's URL, decoded.
type URL struct {
	Scheme         string // in lower case
	User, Password string
	Hosts          []string // as written, between commas
	Path           string   // without the leading slash
	Options        url.Values
}

var errMalformed = errors.New(`the URL is malformed: write scheme://user:password@host:port/…, with @ / ? # % in a password or option as %40 %2F %3F %23 %25`)

// Parse splits a URL. Unlike [url.Parse], it takes a list of hosts.
func Parse(raw string) (*URL, error) {
	scheme, rest, ok := strings.Cut(strings.TrimSpace(raw), "://")
	if !ok || strings.Contains(rest, "#") {
		return nil, errMalformed
	}
	rest, query, _ := strings.Cut(rest, "?")
	authority, path, _ := strings.Cut(rest, "/")
	if strings.Contains(path+query, "@") {
		return nil, errMalformed
	}
	at := strings.LastIndex(authority, "@")
	user, password, _ := strings.Cut(authority[:max(at, 0)], ":")

	u := &URL{Scheme: strings.ToLower(scheme), Hosts: strings.Split(authority[at+1:], ",")}
	var errs [4]error
	u.User, errs[0] = url.PathUnescape(user)
	u.Password, errs[1] = url.PathUnescape(password)
	u.Path, errs[2] = url.PathUnescape(path)
	u.Options, errs[3] = url.ParseQuery(query)
	if errors.Join(errs[:]...) != nil {
		return nil, errMalformed
	}
	return u, nil
}

// Addresses returns the hosts as host:port.
func (u *URL) Addresses(defaultPort string) ([]string, error) {
	addresses := make([]string, len(u.Hosts))
	for i, text := range u.Hosts {
		if !strings.Contains(text, ":") || strings.HasSuffix(text, "]") {
			text += ":" + defaultPort
		}
		host, port, err := net.SplitHostPort(text)
		if err != nil {
			return nil, errMalformed
		}
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return nil, errors.New("the port in the URL is not a number from 1 to 65535")
		}
		if host == "" {
			return nil, errors.New("the URL names no host")
		}
		addresses[i] = text
	}
	return addresses, nil
}

// Take removes an option, known under any of the names, and returns its value.
func (u *URL) Take(names ...string) (value string) {
	for _, name := range names {
		if u.Options.Has(name) {
			value = u.Options.Get(name)
			u.Options.Del(name)
		}
	}
	return value
}

// TLSFiles names the PEM files of a TLS connection. Each may be empty.
type TLSFiles struct{ CA, Cert, Key string }

// TakeTLSFiles removes the options tls_ca, tls_cert and tls_key, which the
// servers' own clients spell in other ways.
func (u *URL) TakeTLSFiles() TLSFiles {
	return TLSFiles{
		CA:   u.Take("tls_ca", "ssl-ca", "ssl_ca", "ssl_ca_certs"),
		Cert: u.Take("tls_cert", "ssl-cert", "ssl_cert", "ssl_certfile"),
		Key:  u.Take("tls_key", "ssl-key", "ssl_key", "ssl_keyfile"),
	}
}

// Load reads the files into config.
func (f TLSFiles) Load(config *tls.Config) error {
	if f.CA != "" {
		pem, err := os.ReadFile(f.CA)
		if err != nil {
			return fmt.Errorf("tls_ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("tls_ca: %s holds no PEM certificate", f.CA)
		}
	}
	if f.Cert != "" || f.Key != "" {
		pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return fmt.Errorf("tls_cert and tls_key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// Opening bounds the first contact with a server.
func Opening(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, openTimeout)
}

// Canonical writes the URL again, with everything escaped that a stricter parser needs.
func (u *URL) Canonical() string {
	var user string
	switch {
	case u.Password != "":
		user = url.UserPassword(u.User, u.Password).String() + "@"
	case u.User != "":
		user = url.User(u.User).String() + "@"
	}
	query := strings.ReplaceAll(u.Options.Encode(), "+", "%20")
	return u.Scheme + "://" + user + strings.Join(u.Hosts, ",") + "/" + url.PathEscape(u.Path) + "?" + query
}
