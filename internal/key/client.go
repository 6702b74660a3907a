package key

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// A forwarding header is read from the right, and no further than this.
const (
	maxHops     = 64
	maxHopBytes = 1024
)

// unixPeer names a peer on a unix socket, in trusted_proxies and in keys.
const unixPeer = "unix"

// ParseProxies reads a list of trusted proxies: addresses, ranges and "unix".
// errs holds the mistakes by their index in entries.
func ParseProxies(entries []string) (trusted []netip.Prefix, unix bool, errs map[int]error) {
	for i, entry := range entries {
		if strings.EqualFold(strings.TrimSpace(entry), unixPeer) {
			unix = true
			continue
		}
		prefix, err := parsePrefix(entry)
		if err != nil {
			if errs == nil {
				errs = map[int]error{}
			}
			errs[i] = fmt.Errorf("%w, or unix for the peers of a unix socket", err)
			continue
		}
		trusted = append(trusted, prefix)
	}
	return trusted, unix, errs
}

// Client is who sent a request.
type Client struct {
	// Addr is invalid for a unix peer that named nobody.
	Addr netip.Addr
	// Trusted says that the socket peer is a trusted proxy.
	Trusted bool
	// Shared says that Addr is probably a proxy's: an untrusted loopback,
	// private or unix peer, or a trusted one that sent no usable address.
	Shared bool
}

// Resolver finds the client behind trusted proxies. It is safe for concurrent use.
type Resolver struct {
	trusted   Ranges
	trustUnix bool
	header    string
	rfc7239   bool
}

// NewResolver believes header ("" means X-Forwarded-For) from the given peers only.
func NewResolver(trusted []netip.Prefix, trustUnix bool, header string) *Resolver {
	header = http.CanonicalHeaderKey(cmp.Or(strings.TrimSpace(header), "X-Forwarded-For"))
	return &Resolver{NewRanges(trusted), trustUnix, header, header == "Forwarded"}
}

// Header returns the canonical name of the header that is believed.
func (v *Resolver) Header() string { return v.header }

// Resolve returns the socket peer or, if that is trusted, the rightmost
// untrusted address in the header.
func (v *Resolver) Resolve(r *http.Request) Client {
	peer, isIP := parseHost(r.RemoteAddr)
	if v.trusted.Contains(peer) || !isIP && v.trustUnix {
		addr, named := v.walk(r.Header[v.header], peer)
		return Client{Addr: untunnel(addr), Trusted: true, Shared: !named}
	}
	return Client{Addr: untunnel(peer), Shared: !isIP || peer.IsLoopback() || peer.IsPrivate()}
}

// walk follows the hops leftwards for as long as a trusted proxy vouches for
// them. It ends at an unreadable hop, since whatever stands left of that may
// be the client's invention; the last proxy then stands in, and named is false.
func (v *Resolver) walk(lines []string, addr netip.Addr) (_ netip.Addr, named bool) {
	hops := 0
	for _, line := range slices.Backward(lines) {
		for more := true; more; more = line != "" {
			if hops++; hops > maxHops {
				return addr, false
			}
			var hop string
			if line, hop = cutLast(line, ','); hop == "" {
				continue
			}
			if v.rfc7239 {
				hop = forParameter(hop)
			}
			next, ok := parseHost(strings.Trim(hop, `"`))
			if !ok {
				return addr, false
			}
			if addr, named = next, true; !v.trusted.Contains(addr) {
				return addr, true
			}
		}
	}
	return addr, named
}

// forParameter returns the value of "for" in one hop of a Forwarded header.
func forParameter(hop string) string {
	for hop != "" {
		var parameter string
		hop, parameter = cutLast(hop, ';')
		if name, value, _ := strings.Cut(parameter, "="); strings.EqualFold(name, "for") {
			return value
		}
	}
	return ""
}

// cutLast splits a list before its last item, minding quoted strings. Reading
// from the right, it is not misled by a quote that the client left open.
func cutLast(list string, separator byte) (rest, item string) {
	quoted := false
	for i := len(list) - 1; i >= 0; i-- {
		switch {
		case len(list)-i > maxHopBytes:
			return "", "unknown"
		case list[i] == '"' && (!quoted || i == 0 || list[i-1] != '\\'):
			quoted = !quoted
		case list[i] == separator && !quoted:
			return list[:i], strings.TrimSpace(list[i+1:])
		}
	}
	return "", strings.TrimSpace(list)
}
