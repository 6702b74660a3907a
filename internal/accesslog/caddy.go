package accesslog

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
)

var errNotAccess = errors.New("JSON, but not an entry of Caddy's access log")

func (p *parser) parseCaddy(line string) error {
	j := cursor{rest: line}
	logger := ""
	j.object(func(name string) {
		switch name {
		case "logger":
			logger = j.scalar()
		case "ts":
			ts := j.scalar()
			if p.entry.Time = parseEpoch(ts); p.entry.Time == 0 {
				p.entry.Time = p.clock.parse(ts)
			}
		case "status":
			p.entry.Status, _ = strconv.Atoi(j.scalar())
		case "request":
			p.parseCaddyRequest(&j)
		default:
			j.skip()
		}
	})
	switch {
	case j.failed || j.rest != "":
		return errFormat
	// Other loggers, such as that of errors, repeat requests that are also in the access log.
	case p.entry.Request.RemoteAddr == "", logger != "" && !strings.HasPrefix(logger, "http.log.access"):
		return errNotAccess
	}
	return nil
}

func (p *parser) parseCaddyRequest(j *cursor) {
	r := &p.entry.Request
	var peer, client string
	j.object(func(name string) {
		switch name {
		case "remote_ip", "remote_addr": // the latter before Caddy 2.5
			peer = j.scalar()
		case "client_ip": // since 2.7: the visitor behind the proxies that Caddy trusts
			client = j.scalar()
		case "method":
			r.Method = j.scalar()
		case "host":
			r.Host = j.scalar()
		case "uri":
			r.RequestURI = j.scalar()
		case "headers":
			j.object(func(name string) {
				start := len(p.values)
				j.array(func() {
					if value := j.scalar(); value != "REDACTED" {
						p.values = append(p.values, value)
					}
				})
				p.setHeader(http.CanonicalHeaderKey(name), start)
			})
		default:
			j.skip()
		}
	})
	r.RemoteAddr = cmp.Or(client, peer)
}
