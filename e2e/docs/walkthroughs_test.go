package docs_test

import (
	"net"
	"net/http"
	"net/http/fcgi"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slowmode/slowmode/internal/testenv"
)

// example returns a file under examples/, with the given pairs of texts replaced.
func example(t *testing.T, name string, pairs ...string) string {
	t.Helper()
	return strings.NewReplacer(pairs...).Replace(readFile(t, filepath.Join(root, "examples", name)))
}

const tokens = "export SLOWMODE_ADMIN_TOKEN=admin-token-of-a-test-0123456789 SLOWMODE_API_TOKEN=api-token-of-a-test-0123456789ab"

// lengthenCooldown runs the API page's override of the rule "post", so that two
// posts in a row fall in its window on the busiest machine.
func (term *terminal) lengthenCooldown() {
	term.t.Helper()
	output := term.run(readPage(term.t, "docs/api.md").sample("sh", "/v1/rules/post"))
	if !strings.Contains(output, `"limit":"1 per 30s"`) {
		term.t.Fatalf("the override gave %s", output)
	}
}

func TestReadme(t *testing.T) {
	term := follow(t, "README.md")
	term.app("8000")
	term.save("slowmode.yaml", term.sample("yaml", "rules:"))
	term.run(tokens + "\nslowmode run")
	term.lengthenCooldown()
	term.compare(term.run("curl -s -d content=one 'http://127.0.0.1:8080/api.php?action=create_post'"), "stored")
	term.compare(term.run("curl -s -d content=two -d action=create_post http://127.0.0.1:8080/api.php"), term.sample("json", "RATE_LIMITED"))
}

func TestInstall(t *testing.T) {
	term := follow(t, "docs/install.md")
	term.app("8000")
	term.run(term.sample("sh", "go install"))
	term.expect(term.sample("sh", "slowmode run"), 30, "200")
}

func TestProxy(t *testing.T) {
	term := follow(t, "docs/proxy.md")
	term.app("3000")
	term.save("slowmode.yaml", term.sample("yaml", "rules:"))
	term.run("slowmode run")
	term.expect(term.sample("sh", "curl"), 2, "200")
	term.run("test -s slowmode.token")
}

func TestDemo(t *testing.T) {
	term := follow(t, "docs/demo.md")
	term.run(tokens + "\n" + term.sample("sh", "slowmode demo"))
	term.lengthenCooldown()
	term.expect(term.sample("sh", "curl"), 1, "200")
}

func TestExplain(t *testing.T) {
	term := follow(t, "docs/commands.md")
	term.save("slowmode.yaml", readPage(t, "docs/configuration.md").sample("yaml", "rules:"))
	term.transcript(term.sample("console", "slowmode explain"))
}

func TestAPI(t *testing.T) {
	term := follow(t, "docs/api.md")
	term.save("slowmode.yaml", example(t, "php/slowmode.yaml"))
	term.run(tokens + "\nslowmode run")
	session := term.sample("console", "/v1/check")
	term.transcript(session)
	check, _ := splitTranscript(session)
	term.run(check + "\n" + check)
	term.compare(term.run(check), term.sample("json", "RATE_LIMITED"))
}

func TestPHP(t *testing.T) {
	testenv.Need(t, "php")
	testenv.Need(t, "openssl")
	term := follow(t, "docs/php.md")
	for _, name := range []string{"php/slowmode.yaml", "php/slowmode.php", "php/add-task.php"} {
		term.save(filepath.Join("examples", name), example(t, name))
	}
	if !strings.HasSuffix(example(t, "php/slowmode.yaml"), term.sample("yaml", "rules:")) {
		t.Error("the page does not show examples/php/slowmode.yaml")
	}
	term.run("export SLOWMODE_TIMEOUT=60") // or a busy machine would pass for an outage
	term.run(term.sample("sh", "slowmode run"))
	term.transcript(term.sample("console", "curl"))
}

func TestCaddy(t *testing.T) {
	term := follow(t, "docs/caddy.md")
	term.app("3000")
	_, port, _ := strings.Cut(term.addr("80"), ":")
	testenv.Caddy(t, term.addr("80"), term.relocate(example(t, "caddy/Caddyfile", "\nexample.org {", "\nhttp://example.org:"+port+" {")))
	term.postBehindFront(example(t, "caddy/slowmode.yaml"))
}

func TestTraefik(t *testing.T) {
	term := follow(t, "docs/traefik.md")
	term.app("3000")
	testenv.Traefik(t, term.addr("80"), example(t, "traefik/traefik.yaml", `":80"`, term.addr("80")), term.relocate(example(t, "traefik/dynamic.yaml")))
	term.postBehindFront(example(t, "traefik/slowmode.yaml"))
}

func TestNginx(t *testing.T) {
	for _, setUp := range []string{"php", "auth-request"} {
		t.Run(setUp, func(t *testing.T) {
			term := follow(t, "docs/nginx.md")
			term.app("3000")
			fpm, err := net.Listen("tcp", term.addr("9000"))
			if err != nil {
				t.Fatal(err)
			}
			defer fpm.Close()
			go func() { _ = fcgi.Serve(fpm, http.HandlerFunc(accept)) }()
			dir, err := os.MkdirTemp("", "nginx") // short enough for a socket's path
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = os.RemoveAll(dir) })
			pairs := []string{
				"listen 80;", "listen 127.0.0.1:80;", "/var/www/html", dir,
				"unix:/run/php/php-fpm.sock", "127.0.0.1:9000", "/run/nginx-slowmode.sock", filepath.Join(dir, "sock"),
			}
			testenv.Nginx(t, term.addr("80"), term.relocate(example(t, "nginx/"+setUp+".conf", pairs...)))
			term.postBehindFront(example(t, "nginx/"+setUp+".yaml", pairs...))
		})
	}
}

// postBehindFront takes the last steps that the front servers' pages share.
func (term *terminal) postBehindFront(config string) {
	term.t.Helper()
	term.save("slowmode.yaml", config)
	term.run("slowmode run")
	term.await("the front server's routes", func() bool {
		return term.run("curl -s -H 'Host: example.org' http://127.0.0.1/page") == "stored\n"
	})
	term.expect(term.sample("sh", "curl"), 2, "200")
}

func TestWordPress(t *testing.T) {
	term := follow(t, "docs/wordpress.md")
	blog := testenv.WordPress(t, "http://"+term.addr("8080"))
	term.guessPasswords(blog.URL, filepath.Join(blog.Plugins, "slowmode.php"), "200")
}

func TestDokuWiki(t *testing.T) {
	term := follow(t, "docs/dokuwiki.md")
	wiki := testenv.DokuWiki(t)
	term.guessPasswords(wiki.URL, filepath.Join(wiki.Conf, "local.protected.php"), "403")
}

// guessPasswords follows a recipe's page, for an app that answers a wrong password with status.
func (term *terminal) guessPasswords(appURL, phpFile, status string) {
	term.t.Helper()
	term.addrs["8000"] = strings.TrimPrefix(appURL, "http://")
	term.run(term.sample("sh", "slowmode init"))
	term.save("slowmode.yaml", readFile(term.t, filepath.Join(term.dir, "slowmode.yaml")))
	testenv.WriteFile(term.t, phpFile, term.sample("php", "<?php"))
	term.run(term.sample("sh", "slowmode run"))
	term.expect(term.sample("sh", "curl"), 10, status)
}
