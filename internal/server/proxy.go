package server

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/refusal"
)

// proxy passes requests to the app as they came, and its answers back.
type proxy struct {
	app       *upstream
	peers     *peers
	stall     time.Duration
	streams   context.Context
	appErrors *throttledLog
	template  httputil.ReverseProxy
}

func newProxy(s *Server, app *upstream, peers *peers) *proxy {
	p := &proxy{app: app, peers: peers, stall: s.timeouts.stall, streams: s.streams, appErrors: s.appErrors}
	p.template = httputil.ReverseProxy{
		Rewrite:      p.rewrite,
		BufferPool:   buffers{},
		ErrorLog:     s.appErrors.std(),
		ErrorHandler: p.fail,
	}
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect || r.URL.Opaque != "" {
		slowmode.Settle(w, true)
		refusal.Problem(w, r, http.StatusBadRequest, "BAD_REQUEST", "The request does not name a path on this site.")
		return
	}
	e := &exchange{ResponseWriter: w, proxy: p}
	if r.ContentLength != 0 {
		e.upload = &upload{body: r.Body, left: r.ContentLength, w: w, stall: p.stall, patience: p.stall}
		e.pinsConnection = r.ProtoMajor == 1
	}
	defer e.finish()
	reverse := p.template
	reverse.Transport = e
	reverse.ServeHTTP(e, r)
}

func (p *proxy) rewrite(pr *httputil.ProxyRequest) {
	in, out := pr.In, pr.Out
	out.URL.Scheme, out.URL.Host, out.URL.User = p.app.scheme, p.app.host, nil
	out.URL.RawQuery = in.URL.RawQuery
	keepRawPath(out.URL)
	p.peers.describe(in, out.Header)

	// The transport would resend a write that carries one of these. It does
	// not look for them in lower case, which to the app is the same.
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := out.Header[name]; ok {
			delete(out.Header, name)
			out.Header[strings.ToLower(name)] = values
		}
	}
	if upgrade := out.Header["Upgrade"]; len(upgrade) > 0 && carriesHTTP(upgrade[0]) {
		delete(out.Header, "Upgrade")
		delete(out.Header, "Connection")
	}
}

// carriesHTTP reports whether an upgrade would open a tunnel for requests
// that the guard never sees.
func carriesHTTP(protocols string) bool {
	protocols = strings.ToLower(protocols)
	return strings.Contains(protocols, "h2") || strings.Contains(protocols, "http") || strings.Contains(protocols, "tls")
}

// keepRawPath stops net/url from encoding anew a path that has bytes which it
// would have escaped.
func keepRawPath(u *url.URL) {
	if u.RawPath == "" {
		return
	}
	if !strings.HasPrefix(u.RawPath, "//") {
		u.Opaque = u.RawPath
		return
	}
	// net/http cannot send an opaque path that starts like a host. Escaping
	// just the illegal bytes keeps all others, such as %2F, as they came.
	var legal strings.Builder
	for _, c := range []byte(u.RawPath) {
		if c > '~' || strings.IndexByte(" \"#<>\\^`{|}", c) >= 0 {
			fmt.Fprintf(&legal, "%%%02X", c)
		} else {
			legal.WriteByte(c)
		}
	}
	u.RawPath = legal.String()
}

// fail answers when the app did not. The status is ours and not the app's,
// so the hit comes back only if the app cannot have seen the request.
func (p *proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	e := w.(*exchange)
	slowmode.Settle(e.ResponseWriter, !e.sent)
	if e.hijacked {
		return
	}
	if e.upload != nil && r.Context().Err() != nil {
		e.upload.stop() // a failing read ends the request before it returns its error
	}
	bodyErr := e.upload.failure()
	switch {
	case isTimeout(bodyErr):
		refusal.Problem(w, r, http.StatusRequestTimeout, "BODY_TIMEOUT", "The request's body did not arrive in time.")
	case bodyErr != nil || r.Context().Err() != nil:
		refusal.Problem(w, r, http.StatusBadRequest, "BAD_REQUEST", "The request broke off.")
	case e.sent && isTimeout(err):
		p.appErrors.warn(err.Error())
		refusal.Problem(w, r, http.StatusGatewayTimeout, "GATEWAY_TIMEOUT", "The site did not answer in time.")
	default:
		p.appErrors.warn(err.Error())
		refusal.Problem(w, r, http.StatusBadGateway, "BAD_GATEWAY", "The site is not answering. Please try again in a moment.")
	}
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

// RoundTrip sends the request, and notes what the answer means for the rest of the exchange.
func (e *exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	// ReverseProxy makes a trace for each request; a second would be merged by reflection.
	httptrace.ContextClientTrace(r.Context()).GotConn = func(httptrace.GotConnInfo) { e.sent = true }
	if e.upload != nil {
		r.Body = e.upload
	}
	answer, err := e.proxy.app.transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	e.unwritten = answer.ContentLength
	e.mayBlock = answer.ContentLength < 0 || answer.ContentLength > smallAnswer
	if isEndless(r, answer) {
		body := answer.Body
		e.release = context.AfterFunc(e.proxy.streams, func() { _ = body.Close() })
	}
	return answer, nil
}

// isEndless reports whether an answer is of a kind that a drain cannot wait
// out, and whose client reconnects.
func isEndless(r *http.Request, answer *http.Response) bool {
	if answer.StatusCode == http.StatusSwitchingProtocols {
		return true
	}
	if answer.ContentLength >= 0 || r.Method != http.MethodGet {
		return false
	}
	mediaType, _, _ := mime.ParseMediaType(answer.Header.Get("Content-Type"))
	return mediaType == "text/event-stream"
}

const bufferSize = 32 << 10

// buffers lends ReverseProxy its copy buffers. The pool holds arrays, since
// putting a slice in it would allocate.
type buffers struct{}

var bufferPool = sync.Pool{New: func() any { return new([bufferSize]byte) }}

func (buffers) Get() []byte  { return bufferPool.Get().(*[bufferSize]byte)[:] }
func (buffers) Put(b []byte) { bufferPool.Put((*[bufferSize]byte)(b)) }
