package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
)

// Postgres starts PostgreSQL, with args added to its command line. It offers TLS
// with the certificate in certFile, which URL does not ask for.
func Postgres(t testing.TB, args ...string) (db *Database, certFile string) {
	t.Helper()
	initdb := "initdb"
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		initdb = slices.Max(found) // Debian keeps it off PATH
	}
	initdb = Need(t, initdb)
	dir := shallowDir(t)
	certFile, keyFile := DatabaseCertificate(t, dir)
	data, passwordFile := filepath.Join(dir, "data"), filepath.Join(dir, "password")
	WriteFile(t, passwordFile, DatabasePassword)

	var asUser []string
	if os.Geteuid() == 0 { // which PostgreSQL refuses
		Run(t, exec.Command("chown", "-R", "65534", dir))
		asUser = []string{Need(t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"}
	}
	setup := slices.Concat(asUser, []string{initdb, "-D", data, "-U", "slowmode", "--pwfile", passwordFile, "-A", "scram-sha-256", "--no-sync", "--no-locale"})
	Run(t, exec.Command(setup[0], setup[1:]...))

	port := FreePort(t)
	db = &Database{t: t, Addr: loopback(port), ready: "ready to accept connections"}
	db.URL = fmt.Sprintf("postgres://slowmode:%s@%s/postgres?sslmode=disable", DatabasePassword, db.Addr)
	db.command = slices.Concat(asUser, []string{
		filepath.Join(filepath.Dir(initdb), "postgres"), "-D", data, "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-k", "",
		"--dynamic_shared_memory_type=mmap", "--ssl=on", "--ssl_cert_file=" + certFile, "--ssl_key_file=" + keyFile,
	}, args)
	db.Restart()
	t.Cleanup(func() {
		if !db.process.Exited() {
			db.process.Signal(syscall.SIGQUIT) // unlike a kill, frees its shared memory
			_ = db.process.Wait()
		}
	})
	return db, certFile
}

// MariaDB starts MariaDB, with args added to its command line, or else the Oracle
// MySQL server that SLOWMODE_TEST_MYSQLD names. The user has every privilege.
func MariaDB(t testing.TB, args ...string) *Database {
	t.Helper()
	dir := shallowDir(t)
	options := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--skip-name-resolve", "--innodb-use-native-aio=0"}
	if os.Geteuid() == 0 {
		options = append(options, "--user=root")
	}
	server := os.Getenv("SLOWMODE_TEST_MYSQLD")
	if server == "" {
		server = Need(t, "mariadbd")
		options = append(options, "--innodb-log-file-size=32M")
		Run(t, exec.Command(Need(t, "mariadb-install-db"), append(options, "--skip-test-db", "--innodb-flush-log-at-trx-commit=0")...))
	} else {
		options = append(options, "--mysqlx=off")
		Run(t, exec.Command(server, append(options, "--initialize-insecure")...))
	}
	initFile := filepath.Join(dir, "init.sql")
	WriteFile(t, initFile, "CREATE DATABASE IF NOT EXISTS app;\n"+
		"CREATE USER IF NOT EXISTS slowmode@'%' IDENTIFIED BY '"+DatabasePassword+"';\n"+
		"GRANT ALL ON *.* TO slowmode@'%' WITH GRANT OPTION;\n")

	port := FreePort(t)
	db := &Database{t: t, Addr: loopback(port), ready: "ready for connections"}
	db.URL = fmt.Sprintf("mysql://slowmode:%s@%s/app", DatabasePassword, db.Addr)
	db.command = slices.Concat([]string{server}, options, []string{
		"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(port), "--init-file=" + initFile,
		"--socket=" + filepath.Join(dir, "socket"), "--pid-file=" + filepath.Join(dir, "pid"),
	}, args)
	db.Restart()
	return db
}

// shallowDir is like t.TempDir, but can be handed to another user, and is short
// enough for the path of a socket.
func shallowDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "slowmode-db")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
