package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/slowmode/slowmode/internal/key"
	"github.com/slowmode/slowmode/internal/match"
)

// sampleRequest is a request as explain's flags describe it.
type sampleRequest struct {
	headers, data, form []string
	from                string
}

// build returns the request as a server would receive it from curl.
func (s sampleRequest) build(ctx context.Context, method, target string, stdin io.Reader) (*http.Request, error) {
	if !httpguts.ValidHeaderFieldName(method) {
		return nil, fmt.Errorf("%q is not a method; write the method first, as in: slowmode explain POST /comments", method)
	}
	target, _, _ = strings.Cut(target, "#")
	if path, _, _ := strings.Cut(target, "?"); !strings.HasPrefix(path, "/") && !strings.Contains(path, "://") {
		// What stands before the first slash is a host only if a pattern would take it for one.
		host, _, hasPath := strings.Cut(path, "/")
		if _, err := match.ParsePattern(host + "/"); err != nil || !hasPath {
			return nil, fmt.Errorf("%q is not a URL; write %q for a path, or %q for a host", path, "/"+path, "http://"+path)
		}
		target = "http://" + target
	}
	u, err := url.ParseRequestURI(target)
	if err != nil {
		return nil, fmt.Errorf("%w; write a URL such as /comments?page=2 or https://example.org/comments", err)
	}
	peer, ok := key.ParseAddr(s.from)
	if !ok {
		return nil, fmt.Errorf("--from: %q is not an IP address", s.from)
	}
	body, contentType, err := s.body(stdin)
	if err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, strings.ToUpper(method), "/", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i, header := range s.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return nil, fmt.Errorf("-H number %d is not a header; write it as 'Name: value'", i+1)
		}
		r.Header.Add(name, strings.TrimSpace(value))
	}
	if contentType != "" && r.Header.Get("Content-Type") == "" {
		r.Header.Set("Content-Type", contentType)
	}
	r.Host = cmp.Or(r.Header.Get("Host"), u.Host, "localhost")
	r.Header.Del("Host")
	u.Scheme, u.Host, u.User, u.Path = "", "", nil, cmp.Or(u.Path, "/")
	r.URL, r.RequestURI = u, u.RequestURI()
	r.RemoteAddr = netip.AddrPortFrom(peer, 1).String()
	return r, nil
}

func (s sampleRequest) body(stdin io.Reader) (body []byte, contentType string, err error) {
	if len(s.form) > 0 {
		return s.multipartBody(stdin)
	}
	if len(s.data) == 0 {
		return nil, "", nil
	}
	pieces := make([][]byte, len(s.data))
	for i, data := range s.data {
		if pieces[i], err = readArgument(data, stdin); err != nil {
			return nil, "", err
		}
	}
	return bytes.Join(pieces, []byte("&")), "application/x-www-form-urlencoded", nil
}

func (s sampleRequest) multipartBody(stdin io.Reader) (body []byte, contentType string, err error) {
	var buffer bytes.Buffer
	form := multipart.NewWriter(&buffer)
	for _, field := range s.form {
		name, value, ok := strings.Cut(field, "=")
		if !ok {
			return nil, "", fmt.Errorf("-F %q has no value; write name=value or name=@file", field)
		}
		content, err := readArgument(value, stdin)
		if err != nil {
			return nil, "", err
		}
		var part io.Writer
		if path, isFile := strings.CutPrefix(value, "@"); isFile {
			part, err = form.CreateFormFile(name, filepath.Base(path))
		} else {
			part, err = form.CreateFormField(name)
		}
		if err == nil {
			_, err = part.Write(content)
		}
		if err != nil {
			return nil, "", err
		}
	}
	err = form.Close()
	return buffer.Bytes(), form.FormDataContentType(), err
}

// readArgument returns text itself, or what "@file" or "@-" names.
func readArgument(text string, stdin io.Reader) ([]byte, error) {
	switch path, isFile := strings.CutPrefix(text, "@"); {
	case !isFile:
		return []byte(text), nil
	case path == "-":
		return io.ReadAll(stdin)
	default:
		return os.ReadFile(path)
	}
}
