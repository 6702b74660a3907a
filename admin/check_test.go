package admin

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/store"
)

func TestCheckReadsEverySpellingOfAKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, slowmode.Config{})
		check := func(rule, key string, headers ...string) answer {
			return f.call("POST /v1/check", fmt.Sprintf(`{"rule":%q,"key":%s}`, rule, key), headers...)
		}
		check("tasks", `42`).want(200, "success=true", "remaining=1")
		check("tasks", `"42"`).want(200, "remaining=0")
		time.Sleep(20 * time.Second)
		for _, key := range []string{`42.0`, `[ 42 ]`, `["4\u0032"]`} {
			check(`tasks`, key, "Accept", "text/html, */*").want(429, "code=RATE_LIMITED", "rule=tasks", "remaining_seconds=40")
		}
		check("tasks", `42`, "Accept-Language", "ja").want(429).says("秒")

		check("tasks", `9007199254740993`).want(200, "remaining=1")
		check("tasks", `9007199254740992`).want(200, "remaining=1")
		check("tasks", `"9007199254740993"`).want(200, "remaining=0")

		check("pair", `[1,"A@x.org "]`).want(200)
		check("pair", `["1","a@x.org"]`).want(429)
		f.call("POST /v1/check", `{"rule":"すべて ?"}`).want(200, "remaining=0")

		f.visit("203.0.113.7", "/post").want(200)
		check("post", `"::ffff:203.0.113.7"`).want(429)
	})
}

func TestSeveralChecksAreAllOrNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, slowmode.Config{})
		const both = `{"checks":[{"rule":"tasks","key":7},{"rule":"post","key":"203.0.113.7"}]}`
		f.call("POST /v1/check", both).want(200, "remaining=0")
		f.call("POST /v1/check", both).want(429, "rule=post")
		f.call("POST /v1/check", `{"rule":"tasks","key":7}`).want(200, "remaining=0")
	})
}

func TestAReceiptWorksOnceOnAnyInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := new(store.Memory)
		a, b := newFixture(t, slowmode.Config{Store: shared}), newFixture(t, slowmode.Config{Store: shared})
		const check = `{"rule":"tasks","key":7}`
		refund := fmt.Sprintf(`{"receipt":%q}`, a.call("POST /v1/check", check).want(200).get("receipt"))
		a.call("POST /v1/check", check).want(200, "remaining=0")

		newFixture(t, slowmode.Config{}).call("POST /v1/refund", refund).want(400, "field=receipt")
		b.call("POST /v1/refund", refund).want(200, "refunded=true")
		a.call("POST /v1/refund", refund).want(200, "refunded=false")
		b.call("POST /v1/check", check).want(200, "remaining=0")
	})
}
