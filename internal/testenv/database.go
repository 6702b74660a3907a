package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// DatabasePassword is the password of every database server started here.
const DatabasePassword = "open-sesame-7391"

// A Database is a running database server.
type Database struct {
	URL  string // with user, password and an empty database
	Addr string

	t       testing.TB
	command []string
	ready   string // what the server logs once it serves
	process *Process
}

// Restart starts the server again after Kill, on the same port and files.
func (d *Database) Restart() {
	d.t.Helper()
	d.process = Start(d.t, exec.Command(d.command[0], d.command[1:]...))
	Eventually(d.t, "the database server to start", func() bool {
		if d.process.Exited() {
			d.t.Fatalf("%s exited", d.command[0])
		}
		return strings.Contains(d.process.Output(), d.ready)
	})
	WaitPort(d.t, d.Addr)
}

// Kill ends the server as kill -9 does.
func (d *Database) Kill() {
	children := d.Freeze()
	signalAll("KILL", children)
	d.process.Kill()
	// A process that has died stays listed, without a command line, until it is reaped.
	Eventually(d.t, "the server's children to die", func() bool {
		for _, pid := range children {
			if line, _ := os.ReadFile("/proc/" + pid + "/cmdline"); len(line) > 0 {
				return false
			}
		}
		return true
	})
}

// Freeze stops the server in its tracks: connections are accepted and never
// answered. It returns the ids of the server's children, which are frozen too.
func (d *Database) Freeze() (children []string) {
	process := d.process
	signalAll("STOP", []string{strconv.Itoa(process.PID())})
	children = childrenOf(process)
	signalAll("STOP", children)
	d.t.Cleanup(func() { thaw(process) })
	return children
}

// Thaw lets a frozen server go on.
func (d *Database) Thaw() { thaw(d.process) }

func thaw(p *Process) {
	if !p.Exited() {
		signalAll("CONT", append(childrenOf(p), strconv.Itoa(p.PID())))
	}
}

// childrenOf is needed because PostgreSQL's children leave its process group.
func childrenOf(p *Process) (pids []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		status, _ := os.ReadFile(file) // the process may just have ended
		if strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", p.PID())) {
			pids = append(pids, filepath.Base(filepath.Dir(file)))
		}
	}
	return pids
}

func signalAll(signal string, pids []string) {
	// It fails if one of them has just ended, and still reaches the others.
	_ = exec.Command("/bin/sh", append([]string{"-c", `kill -s "$0" "$@"`, signal}, pids...)...).Run()
}

// DatabaseCertificate writes a self-signed certificate for 127.0.0.1, fit for
// servers and clients, and its key into dir.
func DatabaseCertificate(t testing.TB, dir string) (certFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "database"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	certFile, keyFile = filepath.Join(dir, "server.crt"), filepath.Join(dir, "server.key")
	WriteFile(t, certFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	if err := os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600); err != nil {
		t.Fatal(err)
	}
	return certFile, keyFile
}
