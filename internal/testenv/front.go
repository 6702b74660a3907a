package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Nginx runs nginx with site in its http block, and waits until it accepts at addr.
func Nginx(t testing.TB, addr, site string) *Process {
	t.Helper()
	program, dir := Need(t, "nginx"), t.TempDir()
	WriteFile(t, filepath.Join(dir, "site.conf"), site)
	WriteFile(t, filepath.Join(dir, "fastcgi_params"), fastCGIParams)
	WriteFile(t, filepath.Join(dir, "nginx.conf"), nginxMain)
	p := Start(t, exec.Command(program, "-p", dir, "-c", filepath.Join(dir, "nginx.conf")))
	awaitFront(t, p, addr)
	return p
}

// nginxMain runs one process, which keeps the user that can read the test's folders.
const nginxMain = `daemon off;
master_process off;
pid nginx.pid;
error_log stderr warn;
events {}
http {
    access_log off;
    client_body_temp_path body;
    fastcgi_temp_path fastcgi;
    proxy_temp_path proxy;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    include site.conf;
}
`

const fastCGIParams = `fastcgi_param QUERY_STRING $query_string;
fastcgi_param REQUEST_METHOD $request_method;
fastcgi_param CONTENT_TYPE $content_type;
fastcgi_param CONTENT_LENGTH $content_length;
fastcgi_param SCRIPT_NAME $fastcgi_script_name;
fastcgi_param REQUEST_URI $request_uri;
fastcgi_param SERVER_PROTOCOL $server_protocol;
fastcgi_param REMOTE_ADDR $remote_addr;
fastcgi_param REMOTE_PORT $remote_port;
`

// Caddy runs Caddy on the site blocks of a Caddyfile, and waits until it accepts at addr.
func Caddy(t testing.TB, addr, sites string) *Process {
	t.Helper()
	program, dir := Need(t, "caddy"), t.TempDir()
	WriteFile(t, filepath.Join(dir, "Caddyfile"), "{\n\tadmin off\n\tauto_https off\n\tdefault_bind 127.0.0.1\n}\n"+sites)
	cmd := exec.Command(program, "run", "--config", "Caddyfile")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "HOME="+dir, "XDG_CONFIG_HOME="+dir, "XDG_DATA_HOME="+dir)
	p := Start(t, cmd)
	awaitFront(t, p, addr)
	return p
}

// Traefik runs Traefik on a static configuration beside a dynamic.yaml, and
// waits until it accepts at addr. Its routes may take a moment longer.
func Traefik(t testing.TB, addr, static, dynamic string) *Process {
	t.Helper()
	program, dir := Need(t, "traefik"), t.TempDir()
	WriteFile(t, filepath.Join(dir, "traefik.yaml"), static)
	WriteFile(t, filepath.Join(dir, "dynamic.yaml"), dynamic)
	cmd := exec.Command(program, "--configFile=traefik.yaml")
	cmd.Dir = dir
	p := Start(t, cmd)
	awaitFront(t, p, addr)
	return p
}

func awaitFront(t testing.TB, p *Process, addr string) {
	t.Helper()
	Eventually(t, "a front server at "+addr, func() bool {
		if p.Exited() {
			t.Fatalf("the front server exited: %v", p.Wait())
		}
		return accepts(addr)
	})
}
