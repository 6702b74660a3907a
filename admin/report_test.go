package admin

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/slowmode/slowmode"
)

func TestActivityAgesOutOfTheMinuteAndTheHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, slowmode.Config{})
		for range 3 {
			f.visit("203.0.113.7", "/post")
		}
		f.call("GET /v1/activity?series=post", "").want(200,
			"rules.0.last_minute.admitted=1", "rules.0.last_minute.refused=2", "rules.0.series.refused.359=2", "rules.1.series=absent")
		time.Sleep(65 * time.Second)
		f.call("GET /v1/activity", "").want(200, "rules.0.last_minute.refused=0", "rules.0.last_hour.refused=2")
		time.Sleep(time.Hour)
		f.call("GET /v1/activity", "").want(200, "rules.0.last_hour.refused=0")
	})
}

func TestStatusTellsOfAnUntrustedProxy(t *testing.T) {
	f := newFixture(t, slowmode.Config{})
	f.call("GET /v1/status", "").want(200, "store.kind=memory", "store.up=true", "proxy=absent")
	f.visit("10.0.0.2", "/post", "X-Forwarded-For", "203.0.113.7")
	f.call("GET /v1/status", "").want(200, "proxy.remedy=trusted_proxies: [10.0.0.2]")
}

func TestAStoreOutage(t *testing.T) {
	for _, c := range []struct {
		policy, state string
		status        int
	}{{"local", "degraded", 200}, {"allow", "degraded", 200}, {"refuse", "unavailable", 503}} {
		t.Run(c.policy, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := new(failingStore)
				f := newFixture(t, slowmode.Config{Store: s, OnStoreError: c.policy})
				s.down.Store(true)
				f.call("POST /v1/check", `{"rule":"tasks","key":1}`).want(c.status).hides("db.internal")
				f.call("GET /healthz", "").want(200)
				f.call("GET /readyz", "").want(c.status, "status="+c.state, "store=down").hides("db.internal")
				f.call("GET /metrics", "").says("slowmode_store_up 0").hides("db.internal")
				f.call("GET /v1/status", "").want(200, "store.kind=redis", "store.up=false").says("db.internal")
				f.call("PATCH /v1/rules/post", `{"limit":"off"}`).want(503, "code=UNAVAILABLE")

				s.down.Store(false)
				time.Sleep(2 * time.Second)
				f.call("GET /readyz", "").want(200, "status=ready", "store=up")
				f.call("GET /v1/rules", "").want(200, "rules.0.limit=1 per 5s")
			})
		})
	}
}

func TestMetricsCountByRuleAndNameNoClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, slowmode.Config{Store: new(failingStore)})
		for range 3 {
			f.visit("203.0.113.7", "/post")
		}
		f.call("PATCH /v1/rules/post", `{"mode":"observe"}`).want(200)
		f.visit("203.0.113.7", "/post")
		f.call("POST /v1/blocks", `{"address":"203.0.113.9"}`).want(200)
		f.visit("203.0.113.9", "/post")
		receipt := f.call("POST /v1/check", `{"rule":"tasks","key":"alice"}`).get("receipt")
		f.call("POST /v1/refund", fmt.Sprintf(`{"receipt":%q}`, receipt)).want(200)

		metrics := f.call("GET /metrics", "").want(200).says(
			`slowmode_decisions_total{outcome="admitted",rule="post"} 1`,
			`slowmode_decisions_total{outcome="refused",rule="post"} 2`,
			`slowmode_decisions_total{outcome="would_refuse",rule="post"} 1`,
			`slowmode_refunds_total{rule="tasks"} 1`,
			`slowmode_rule_overridden{rule="post"} 1`,
			"slowmode_blocks 1", "slowmode_store_up 1", "slowmode_store_errors_total 0", "slowmode_evictions_total 0",
			`slowmode_store_latency_seconds_bucket{le="0.001"}`, "slowmode_memory_bytes ",
		)
		metrics.hides("203.0.113", "alice")
		if problems, err := promlint.New(metrics.Body).Lint(); err != nil || len(problems) > 0 {
			t.Errorf("promlint: %v, %v", problems, err)
		}
	})
}

// BenchmarkOverview times each call of the panel's overview under 500 rules.
func BenchmarkOverview(b *testing.B) {
	rules := make([]slowmode.Rule, 500)
	for i := range rules {
		rules[i] = slowmode.Rule{Name: fmt.Sprint("rule-", i), Match: []string{fmt.Sprint("POST /", i)}, Limit: slowmode.Every(time.Second)}
	}
	f := newFixture(b, slowmode.Config{Rules: rules})
	for _, path := range []string{"status", "rules", "refusals", "activity?series=rule-1"} {
		b.Run(strings.Split(path, "?")[0], func(b *testing.B) {
			r := httptest.NewRequest("GET", "/v1/"+path, nil)
			r.Header.Set("Authorization", "Bearer "+adminToken)
			for b.Loop() {
				f.handler.ServeHTTP(httptest.NewRecorder(), r)
			}
		})
	}
}
