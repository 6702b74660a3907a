package storeurl

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGoodURLs(t *testing.T) {
	for kind, urls := range map[string][]string{
		"memory": {"memory", " Memory "},
		"sqlite": {"sqlite:slowmode.db", "SQLite:///var/lib/a b?.db"},
		"redis": {
			"redis://cache", "REDIS://:p@ss@[::1]/2", "valkeys://u:p@cache:6380?tls_ca=ca.pem", "redis+unix:///run/redis.sock?db=1",
			"rediss+cluster://a,b:7000,[::1]:7001", "redis://a?addr=b:7000", "redis-sentinel://a,b/main/1?sentinel_password=x",
		},
		"postgres": {"postgres://db/app", "postgresql://u:p@a:5432,b:5433/app?target_session_attrs=read-write", "postgres:///app?host=/run/postgresql"},
		"mysql":    {"mysql://u:p@db/app", "mariadb://u@db:3307/app?ssl-mode=VERIFY_IDENTITY", "mysql://u:p@tcp(db:3306)/app"},
	} {
		for _, url := range urls {
			if err := Check(url); err != nil || Kind(url) != kind {
				t.Errorf("%s: kind %q, error %v", url, Kind(url), err)
			}
		}
	}
}

func TestBadURLsShowNoSecret(t *testing.T) {
	cases := map[string]string{
		"":                                         "no kind of store",
		"slowmode.db":                              "sqlite:FILE",
		"mongodb://u:hunter2@db":                   "no kind of store",
		"sqlite:":                                  "names no file",
		"sqlite::memory:":                          "names no file",
		"redis:hunter2":                            "malformed",
		"redis://":                                 "no host",
		"redis://u:hunter2":                        "port",
		"redis://:hunter2@db/one":                  "must be a number",
		"redis://:hunter2@db?pasword=hunter2":      `unknown option "pasword"`,
		"redis://:hunter2@db?tls_ca=ca.pem":        "rediss",
		"redis+ring://:hunter2@db":                 "must begin with",
		"redis+sentinel://:hunter2@db":             "no master",
		"redis+cluster://:hunter2@db/1":            "namespace",
		"postgres://u:hunter2":                     "port",
		"postgres://db?sslmode=x&password=hunter2": "sslmode",
		"mysql://u:hunter2@db":                     "no database",
		"mysql://u:hunter2@db:99999/app":           "port",
		"mysql://u:hunter2@db/app?tls=maybe":       "tls must be",
		"mysql://u:hunter2@db/app?timeout=soon":    "option",
	}
	for _, scheme := range []string{"redis", "postgres", "mysql"} {
		for _, password := range []string{"hunter2/x", "12/hunter2", "12?hunter2", "a@b#hunter2", "hunter2%zz"} {
			cases[scheme+"://u:"+password+"@db/0"] = "%2F"
		}
	}
	for url, want := range cases {
		_, openErr := Open(t.Context(), url, t.TempDir())
		for _, err := range []error{Check(url), openErr} {
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v, want %q and no password", url, err, want)
			}
		}
	}
}

func TestOpen(t *testing.T) {
	if s, err := Open(t.Context(), "memory", ""); s != nil || err != nil {
		t.Errorf("memory gave %v, %v", s, err)
	}
	dir := t.TempDir()
	for url, name := range map[string]string{"sqlite:a.db": "a.db", "sqlite://data/b.db": "data/b.db", "sqlite://" + dir + "/c.db": "c.db"} {
		s, err := Open(t.Context(), url, dir)
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestCertificatesAreRelativeToTheFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b&c")
	for _, url := range []string{"rediss://db?tls_ca=ca.pem", "mysql://db/app?tls=true&ssl-ca=ca.pem", "postgres://db/app?sslmode=verify-full&sslrootcert=ca.pem"} {
		if err := Check(url); err != nil {
			t.Errorf("%s: %v", url, err)
		}
		if _, err := Open(t.Context(), url, dir); err == nil || !strings.Contains(err.Error(), filepath.Join(dir, "ca.pem")) {
			t.Errorf("%s: got %v, want the missing file's path", url, err)
		}
	}
}
