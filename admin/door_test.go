package admin

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowmode/slowmode"
)

func TestUnusableTokensAreErrors(t *testing.T) {
	guard := newFixture(t, slowmode.Config{}).guard
	for _, o := range []Options{{}, {Token: " \n"}, {APIToken: "hunter2"}, {Token: "hunter2", APIToken: "hunter2"}, {Token: "hunter2合言葉"}} {
		if _, err := New(guard, o); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: error %v, want one that shows no token", o, err)
		}
	}
}

func TestEachTokenOpensItsCallsAlone(t *testing.T) {
	f := newFixture(t, slowmode.Config{})
	example := strings.NewReplacer("{name}", "post", "{address...}", "192.0.2.1")
	for pattern, methods := range (&api{control: f.guard.Control()}).routes() {
		if !strings.HasPrefix(pattern, "/v1/") {
			continue
		}
		for method := range methods {
			request := method + " " + example.Replace(pattern)
			f.call(request, "", "Authorization", "", "Cookie", "token="+adminToken).want(401, "code=UNAUTHORIZED")
			f.call(request+"?token="+adminToken, "", "Authorization", "Basic "+adminToken).want(401)
			withAPIToken := f.call(request, "", "Authorization", "bearer  "+apiToken)
			if pattern == "/v1/check" || pattern == "/v1/refund" {
				withAPIToken.want(400, "code=MALFORMED")
			} else {
				withAPIToken.want(403, "code=FORBIDDEN")
			}
		}
	}
	for _, path := range []string{"/", "/panel/lang/th.js", "/healthz", "/readyz", "/metrics", "/openapi.yaml"} {
		f.call("GET "+path, "", "Authorization", "").want(200)
	}
}

func TestAnUnsetAPITokenOpensNothing(t *testing.T) {
	f := newFixture(t, slowmode.Config{})
	f.handler, _ = New(f.guard, Options{Token: adminToken})
	f.call("POST /v1/check", `{"rule":"tasks","key":1}`, "Authorization", "Bearer ").want(401)
	f.call("POST /v1/check", `{"rule":"tasks","key":1}`).want(200)
}

func TestWrongTokensAreLimitedAndLockNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, slowmode.Config{})
		guess := func() answer {
			return f.call("GET /v1/rules", "", "Authorization", "Bearer "+adminToken+"x", "Accept", "text/html")
		}
		for range 10 {
			guess().want(401).hides(adminToken)
		}
		guess().want(429, "rule=wrong-tokens", "remaining_seconds=60")
		f.call("GET /v1/rules", "").want(200)
		f.call("POST /v1/check", `{"rule":"tasks","key":1}`, "Authorization", "Bearer "+apiToken).want(200)
		guess().want(429)
		time.Sleep(time.Minute)
		guess().want(401)
	})
}

func TestAnotherSiteChangesNothing(t *testing.T) {
	f := newFixture(t, slowmode.Config{})
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://example.com:8080"}} {
		f.call("PATCH /v1/rules/post", `{"limit":"off"}`, header...).want(403, "code=CROSS_ORIGIN")
	}
	f.call("GET /v1/changes", "").want(200, "changes.#=0")
	f.call("PATCH /v1/rules/post", `{"limit":"off"}`, "Sec-Fetch-Site", "same-origin").want(200)
}

func TestEveryAnswerHasTheStrictPolicyAndNoCookie(t *testing.T) {
	f := newFixture(t, slowmode.Config{})
	for _, path := range []string{"/", "/panel/main.js", "/v1/status", "/nowhere"} {
		h := f.call("GET "+path, "").Header()
		policy := h.Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") || h.Get("Set-Cookie") != "" {
			t.Errorf("%s: headers %v", path, h)
		}
	}
}

func TestUnknownPathsAndMethods(t *testing.T) {
	f := newFixture(t, slowmode.Config{})
	f.call("GET /v1/rule", "").want(404, "code=NOT_FOUND")
	f.call("GET /panel/lang", "").want(404, "code=NOT_FOUND")
	if allow := f.call("PUT /v1/blocks", "").want(405).Header().Get("Allow"); allow != "GET, POST" {
		t.Errorf("Allow is %q", allow)
	}
}

func TestBrowsersMayKeepUnchangedFiles(t *testing.T) {
	f := newFixture(t, slowmode.Config{})
	tag := f.call("GET /panel/main.js", "").want(200).Header().Get("ETag")
	f.call("GET /panel/main.js", "", "If-None-Match", tag).want(304)
	f.call("GET /panel/api.js", "", "If-None-Match", tag).want(200)
}

func TestMountingUnderAPrefix(t *testing.T) {
	f := newFixture(t, slowmode.Config{})
	for _, prefix := range []string{"/ops/slowmode", "/ops/slowmode/"} {
		server := httptest.NewServer(http.StripPrefix(prefix, f.handler))
		defer server.Close()
		for _, path := range []string{prefix, "/ops/slowmode/", "/ops/slowmode/panel/main.js", "/ops/slowmode/healthz"} {
			response, err := server.Client().Get(server.URL + path)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
			if at := response.Request.URL.Path; response.StatusCode != http.StatusOK || !strings.HasPrefix(at, "/ops/slowmode/") {
				t.Errorf("prefix %s: %s gives %d at %s", prefix, path, response.StatusCode, at)
			}
		}
	}
}

func TestOperatorsAreToldApartBehindATrustedProxy(t *testing.T) {
	f := newFixture(t, slowmode.Config{TrustedProxies: []string{"192.0.2.1"}})
	for range 11 {
		f.call("GET /v1/rules", "", "Authorization", "Bearer wrong", "X-Forwarded-For", "203.0.113.7")
	}
	f.call("GET /v1/rules", "", "Authorization", "Bearer wrong", "X-Forwarded-For", "203.0.113.8").want(401)
	f.call("PATCH /v1/rules/post", `{"limit":"off"}`, "X-Forwarded-For", "203.0.113.8").want(200)
	f.call("GET /v1/changes", "").want(200, "changes.0.from=203.0.113.8")
}
