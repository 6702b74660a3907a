package configfile

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var hostName = regexp.MustCompile(`^[\w.-]*$`)

// cutUnix returns the path of "unix:path" or "unix://path".
func cutUnix(text string) (path string, ok bool) {
	scheme, path, found := strings.Cut(text, ":")
	return strings.TrimPrefix(path, "//"), found && strings.EqualFold(scheme, "unix")
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// parseListen reads an address to listen on. A bare port is on loopback, so
// that nothing is opened to the network by accident.
func (dir folder) parseListen(text string) (string, error) {
	if isOff(text) {
		return Off, nil
	}
	if path, ok := cutUnix(text); ok {
		path, err := dir.resolve(path)
		return "unix:" + path, err
	}
	if isPort(text) {
		return "127.0.0.1:" + text, nil
	}
	host, port, err := net.SplitHostPort(strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(text), "http://"), "/"))
	if _, notIP := netip.ParseAddr(host); err != nil || !isPort(port) || notIP != nil && !hostName.MatchString(host) {
		return "", fmt.Errorf("%q is not an address to listen on; write a host and a port up to 65535, such as 127.0.0.1:8080, or unix:/path, or off", text)
	}
	return net.JoinHostPort(host, port), nil
}

func (dir folder) parseUpstream(text string) (string, error) {
	if isOff(text) {
		return "", nil
	}
	if path, ok := cutUnix(text); ok {
		path, err := dir.resolve(path)
		return "unix:" + path, err
	}
	full := text
	if port := strings.TrimPrefix(text, ":"); isPort(port) {
		full = "127.0.0.1:" + port
	}
	if _, _, err := net.SplitHostPort(full); err == nil && !strings.Contains(full, "://") {
		full = "http://" + full
	}
	u, err := url.Parse(full)
	switch {
	case strings.Contains(text, "@"):
		return "", fmt.Errorf("%q holds a user name or password; remove it, since the app gets each visitor's own Authorization", text)
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Port() != "" && !isPort(u.Port()):
		return "", fmt.Errorf("%q is not the address of an app; write http://127.0.0.1:3000, https://app.internal or unix:/path", text)
	case u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "":
		return "", fmt.Errorf("%q has a path or query, but each request keeps its own; write only the scheme, host and port", text)
	}
	return u.Scheme + "://" + strings.ToLower(u.Host), nil
}

// overlap reports whether a listener on address a would take connections to b.
func overlap(a, b string) bool {
	if strings.HasPrefix(a, "unix:") {
		return a == b
	}
	hostA, portA, errA := net.SplitHostPort(strings.Replace(a, "localhost:", "127.0.0.1:", 1))
	hostB, portB, errB := net.SplitHostPort(strings.Replace(b, "localhost:", "127.0.0.1:", 1))
	if errA != nil || errB != nil || portA != portB || portA == "0" {
		return false
	}
	everywhere := hostA == "" || net.ParseIP(hostA).IsUnspecified()
	return hostA == hostB || everywhere && net.ParseIP(hostB).IsLoopback()
}
