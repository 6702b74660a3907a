package testenv

import (
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/cookiejar"
	"strconv"
	"testing"
	"time"
)

// Test ports lie below every system's ephemeral range, so no outgoing
// connection takes one while its server starts or restarts.
const firstPort, portCount = 12000, 5000

// FreePort returns a loopback port that belongs to this test until it ends.
//
// The claim is a listener on a twin port just above the range. Other test
// processes see it, and the system drops it however this process ends.
func FreePort(t testing.TB) int {
	t.Helper()
	for _, offset := range rand.Perm(portCount) {
		port := firstPort + offset
		claim, err := net.Listen("tcp", loopback(port+portCount))
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if !accepts(loopback(port)) {
			return port
		}
	}
	t.Fatal("no free port")
	return 0
}

// FreeAddr is FreePort as "127.0.0.1:port".
func FreeAddr(t testing.TB) string {
	t.Helper()
	return loopback(FreePort(t))
}

// WaitPort waits until something accepts connections at a TCP address.
func WaitPort(t testing.TB, addr string) {
	t.Helper()
	Eventually(t, "a server at "+addr, func() bool { return accepts(addr) })
}

// ClientFrom returns a visitor whose connections come from ip, an address in
// 127.0.0.0/8. It keeps cookies and follows no redirect. Each request has its
// own connection, so that none is left over from before a server's restart.
func ClientFrom(ip string) *http.Client {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}
	jar, _ := cookiejar.New(nil) // It has no way to fail.
	return &http.Client{
		Transport:     &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true},
		Jar:           jar,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       patience,
	}
}

func loopback(port int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}

func accepts(addr string) bool {
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}
