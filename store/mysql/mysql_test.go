package mysql_test

import (
	"context"
	"database/sql"
	"net/url"
	"strings"
	"testing"

	"github.com/slowmode/slowmode/internal/testenv"
	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/internal/faulttest"
	"github.com/slowmode/slowmode/store/mysql"
	"github.com/slowmode/slowmode/store/storetest"
)

var open = faulttest.Opener(mysql.Open)

func TestMySQL(t *testing.T) {
	certFile, keyFile := testenv.DatabaseCertificate(t, t.TempDir())
	db := testenv.MariaDB(t, "--innodb-flush-log-at-trx-commit=2", "--default-time-zone=+09:00", "--ssl-cert="+certFile, "--ssl-key="+keyFile)
	driverURL := "slowmode:" + testenv.DatabasePassword + "@tcp(" + db.Addr + ")/app"
	pool, err := sql.Open("mysql", driverURL)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()

	t.Run("suite", func(t *testing.T) { storetest.Run(t, open.At(db.URL+"?tls=false")) })
	t.Run("tables", func(t *testing.T) { faulttest.Tables(t, pool, db.URL, open) })

	t.Run("the app's pool", func(t *testing.T) {
		pool.SetMaxIdleConns(16)
		storetest.Run(t, func(ctx context.Context) (store.Store, error) { return mysql.New(ctx, pool) })
		for range pool.Stats().Idle {
			conn, err := pool.Conn(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			var same bool
			if err := conn.QueryRowContext(t.Context(), `SELECT @@SESSION.wait_timeout = @@GLOBAL.wait_timeout`).Scan(&same); err != nil || !same {
				t.Errorf("a connection came back with another wait_timeout (error: %v)", err)
			}
		}
	})

	t.Run("a user who may not create tables, has an odd password and needs TLS", func(t *testing.T) {
		const password = `p@ss/w:rd?#% (`
		for _, statement := range []string{
			`CREATE USER app IDENTIFIED BY '` + password + `' REQUIRE SSL`, `GRANT SELECT, INSERT, UPDATE, DELETE ON app.* TO app`,
		} {
			if _, err := pool.Exec(statement); err != nil {
				t.Fatal(err)
			}
		}
		u := (&url.URL{Scheme: "mariadb", User: url.UserPassword("app", password), Host: db.Addr, Path: "app"}).String()
		open.Fails(t, u+"?tls=false", "Access denied")
		open.Fails(t, u+"?tls=true", "certificate")
		open.Fails(t, u+"?ssl-mode=VERIFY_CA", "unknown authority")
		byName := strings.Replace(u, "127.0.0.1", "localhost", 1) + "?tls_ca=" + certFile // the certificate has only the address
		open.Fails(t, byName, "localhost")
		open.Must(t, byName+"&ssl-mode=VERIFY_CA")
		for _, options := range []string{"", "?tls=skip-verify", "?ssl-mode=REQUIRED", "?tls_ca=" + certFile} {
			storetest.Put(t, open.Must(t, u+options), "hit", 0, storetest.Keys(1)...)
		}
	})

	t.Run("other spellings", func(t *testing.T) {
		var socket string
		if err := pool.QueryRow(`SELECT @@socket`).Scan(&socket); err != nil {
			t.Fatal(err)
		}
		open.Must(t, "mysql://"+driverURL+"?parseTime=true&charset=utf8mb4")
		open.Must(t, "mysql://slowmode:"+testenv.DatabasePassword+"@/app?socket="+socket)
		open.Fails(t, db.URL+"-missing", "Unknown database")
	})

	faulttest.Run(t, db, open)
}
