package admin

import (
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/store"
)

func TestAnOverrideAppliesToTheNextRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, slowmode.Config{})
		f.visit("203.0.113.7", "/post").want(200)
		time.Sleep(10 * time.Second)
		f.call("PATCH /v1/rules/post", `{"limit":"1 per 30s"}`).want(200, "limit=1 per 30s", "window_seconds=30", "configured.limit=1 per 5s", "until=absent")
		f.visit("203.0.113.7", "/post").want(429, "remaining_seconds=20")

		f.call("PATCH /v1/rules/post", `{"mode":"observe","for":"15 minutes"}`).want(200, "limit=1 per 30s", "mode=observe")
		f.visit("203.0.113.7", "/post").want(200)
		time.Sleep(16 * time.Minute)
		f.call("GET /v1/rules", "").want(200, "rules.0.limit=1 per 5s", "rules.0.mode=enforce", "rules.0.overridden=false")

		f.call("PATCH /v1/rules/post", "\ufeff"+`{"limit":"1 per 0s"}`+"\r\n").want(200, "limit=off", "overridden=true")
		f.call("DELETE /v1/rules/post/override", "").want(200, "limit=1 per 5s", "overridden=false")
		f.call("GET /v1/changes", "").want(200, "changes.0.action=clear", "changes.0.from=192.0.2.1", "changes.0.before=off", "changes.0.after=1 per 5s")
		f.call("PATCH /v1/rules/"+url.PathEscape("すべて ?"), `{"limit":"5/min"}`).want(200, "limit=5 per 1m")
	})
}

func TestTwoOperatorsLoseNeitherChange(t *testing.T) {
	shared := new(store.Memory)
	var saving sync.WaitGroup
	for _, name := range []string{"post", "tasks"} {
		f := newFixture(t, slowmode.Config{Store: shared})
		saving.Go(func() { f.call("PATCH /v1/rules/"+name, `{"limit":"7 per 1h"}`) })
	}
	saving.Wait()
	newFixture(t, slowmode.Config{Store: shared}).call("GET /v1/rules", "").want(200, "rules.0.limit=7 per 1h", "rules.1.limit=7 per 1h")
}

func TestAMistakeIsNamedAndChangesNothing(t *testing.T) {
	f := newFixture(t, slowmode.Config{})
	const patch, check = "PATCH /v1/rules/post", "POST /v1/check"
	for _, c := range []struct {
		request, body string
		status        int
		field, cause  string
	}{
		{patch, ``, 400, "absent", "empty"},
		{patch, `limit=off`, 400, "absent", "JSON object"},
		{patch, `null`, 400, "absent", "JSON object"},
		{patch, `{"limit":"off"} {}`, 400, "absent", "after top-level value"},
		{patch, "{\"limit\":\"\xff\"}", 400, "absent", "UTF-8"},
		{patch, `{"limit":"` + strings.Repeat("1", maxBody) + `"}`, 413, "absent", "1 MiB"},
		{patch, `{}`, 400, "limit", "nothing to override"},
		{patch, `{"limti":"off"}`, 400, "limti", "limit, mode, for"},
		{patch, `{"limit":"off","limit":"1/s"}`, 400, "limit", "twice"},
		{patch, `{"limit":30}`, 400, "limit", "1 per 30s"},
		{patch, `{"limit":""}`, 400, "limit", "1 per 30s"},
		{patch, `{"limit":"0 per 1m"}`, 400, "limit", "admit nobody"},
		{patch, `{"limit":"fast","for":"soon"}`, 400, "limit", "soon"},
		{patch, `{"limit":"off","mode":"watch"}`, 400, "mode", "observe"},
		{patch, `{"limit":"off","for":"0"}`, 400, "for", "no end"},
		{patch, `{"limit":"off","for":"-1h"}`, 400, "for", "-1h"},
		{"PATCH /v1/rules/pots", `{"limit":"off"}`, 404, "rule", "pots"},
		{"DELETE /v1/rules/pots/override", ``, 404, "rule", "pots"},
		{"POST /v1/blocks", `{}`, 400, "address", "missing"},
		{"POST /v1/blocks", `{"address":"203.0.113.300"}`, 400, "address", "203.0.113.300"},
		{"DELETE /v1/blocks/203.0.113.7", ``, 404, "address", "no block"},
		{"GET /v1/blocks?limit=-1", ``, 400, "limit", "whole number"},
		{"POST /v1/reset", `{"rule":"post"}`, 400, "key", "1 value"},
		{"POST /v1/reset", `{"rule":"post","key":"a","id":"1"}`, 400, "id", "either"},
		{"POST /v1/reset", `{"rule":"post","id":"zz"}`, 400, "id", "zz"},
		{check, `{"key":1}`, 400, "rule", "missing"},
		{check, `{"rule":"taks","key":1}`, 404, "rule", "taks"},
		{check, `{"rule":"tasks","key":null}`, 400, "key", "1 value"},
		{check, `{"rule":"tasks","key":true}`, 400, "key", "a string, a number"},
		{check, `{"rule":"pair","key":[1,null]}`, 400, "key", "a string, a number"},
		{check, `{"rule":"pair","key":1}`, 400, "key", "2 value"},
		{check, `{"checks":[]}`, 400, "checks", "1 to 32"},
		{check, `{"checks":{}}`, 400, "checks", "array"},
		{check, `{"checks":[1]}`, 400, "checks[0]", "object"},
		{check, `{"checks":[{"rule":"tasks","key":1},{"rule":"tasks","kye":1}]}`, 400, "checks[1].kye", "unknown"},
		{check, `{"checks":[{"rule":"tasks","key":1},{"rule":"taks","key":1}]}`, 404, "rule", "taks"},
		{check, `{"rule":"tasks","checks":[]}`, 400, "checks", "either"},
		{"POST /v1/refund", `{"receipt":"made-up"}`, 400, "receipt", "not a receipt"},
	} {
		t.Run(fmt.Sprintf("%s %.50q", c.request, c.body), func(t *testing.T) {
			f := fixture{t, f.guard, f.handler}
			f.call(c.request, c.body).want(c.status, "success=false", "field="+c.field).says(c.cause)
		})
	}
	f.call("GET /v1/changes", "").want(200, "changes.#=0")
	f.call(check, `{"rule":"tasks","key":1}`).want(200, "remaining=1")
}

func TestBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, slowmode.Config{})
		f.call("GET /v1/blocks", "").want(200, "blocks.#=0", "total=0")
		f.call("POST /v1/blocks", `{"address":"198.51.100.9","for":"1h"}`).want(200, "address=198.51.100.9").says(`"until"`)
		f.call("POST /v1/blocks", `{"address":"203.0.113.0/24"}`).want(200, "until=absent")
		f.call("POST /v1/blocks", `{"address":"2001:DB8::1"}`).want(200, "address=2001:db8::/64")
		f.visit("198.51.100.9", "/post").want(429, "code=BLOCKED")
		f.call("GET /v1/refusals", "").want(200, "top.0.code=BLOCKED", "top.0.rule=absent")

		f.call("GET /v1/blocks?offset=1&limit=1", "").want(200, "blocks.#=1", "blocks.0.address=203.0.113.0/24", "total=3")
		f.call("GET /v1/blocks?offset=9", "").want(200, "blocks.#=0", "total=3")
		f.call("GET /v1/blocks?search=203.0.113.77", "").want(200, "blocks.0.address=203.0.113.0/24", "total=1")
		f.call("GET /v1/blocks?search=DB8", "").want(200, "blocks.0.address=2001:db8::/64", "total=1")

		for _, address := range []string{"203.0.113.0/24", "2001:db8::%2F64", "198.51.100.9"} {
			f.call("DELETE /v1/blocks/"+address, "").want(200)
		}
		f.call("GET /v1/blocks", "").want(200, "total=0")
		f.visit("198.51.100.9", "/post").want(200)
	})
}

func TestRefusedClientsAreListedAndReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, slowmode.Config{Rules: []slowmode.Rule{
			{Name: "post", Match: []string{"POST /post"}, Limit: slowmode.Every(time.Minute)},
			{Name: "session", Match: []string{"POST /s"}, By: []string{"cookie:sid", "text:q"}, Limit: slowmode.Every(time.Minute)},
		}})
		for range 4 {
			f.visit("203.0.113.7", "/post")
		}
		private := func() answer { return f.visit("203.0.113.8", "/s?q=my-private-words", "Cookie", "sid=my-session") }
		private().want(200)
		private().want(429)
		list := f.call("GET /v1/refusals", "").want(200, "top.0.address=203.0.113.7", "top.0.count=3", "latest.0.rule=session")
		list.hides("private", "my-session")

		f.call("POST /v1/reset", `{"rule":"post","key":"203.0.113.7"}`).want(200)
		f.visit("203.0.113.7", "/post").want(200)
		f.call("POST /v1/reset", fmt.Sprintf(`{"rule":"session","id":%q}`, list.get("latest.0.id"))).want(200)
		private().want(200)
	})
}
