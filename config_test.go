package slowmode_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/slowmode/slowmode"
)

func TestParseLimit(t *testing.T) {
	for text, want := range map[string]string{
		"5 per 10m": "5 per 10m", "5 PER 10 Minutes": "5 per 10m", "5/min": "5 per 1m", "200 per day": "200 per 1d", " 1 / 90 s ": "1 per 90s",
		"30r/m": "30 per 1m", "10,000 requests per 31 days": "10000 per 31d", "５ per\u00a0１ｈ": "5 per 1h", "1 per 0.5s": "1 per 500ms",
		"OFF": "off", "1 per 0s": "off", "5 per 0": "off",
	} {
		limit, err := slowmode.ParseLimit(text)
		check(t, err)
		equal(t, text, limit.String(), want)
	}
	for text, remedy := range map[string]string{
		"": "such as", "5": "such as", "0": "such as", "-1 per 5s": "such as", "1.5 per s": "such as", "1,5 per s": "such as", "5 per 10": "a unit",
		"0 per 5s": "at least 1", "0 per 0s": "at least 1", "10001 per 1h": "smaller", "99999999999999999999 per 1h": "smaller", "1 per 32d": "31 days",
		"1 per 0.5ms": "millisecond",
	} {
		if _, err := slowmode.ParseLimit(text); err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("%q gave %v, want a remedy with %q", text, err, remedy)
		}
	}
}

func FuzzParseLimit(f *testing.F) {
	for _, seed := range []string{"5 per 10m", "1,000r/s", "off", "1 per 1h30m"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		limit, err := slowmode.ParseLimit(text)
		if err != nil {
			return
		}
		check(t, rules(slowmode.Rule{Name: "r", Limit: limit}).Validate())
		again, err := slowmode.ParseLimit(limit.String())
		check(t, err)
		equal(t, text, again.String(), limit.String())
	})
}

func fields(t *testing.T, c slowmode.Config) string {
	t.Helper()
	_, err := slowmode.New(c)
	mistakes, _ := errors.AsType[slowmode.Mistakes](err)
	var paths []string
	for _, m := range mistakes {
		paths = append(paths, m.Field)
	}
	equal(t, "Validate", c.Validate().Error(), err.Error())
	return strings.Join(paths, " ")
}

func TestEveryMistakeIsReportedAtOnce(t *testing.T) {
	c := slowmode.Config{
		TrustedProxies: []string{"unix", "proxy"}, ClientIPHeader: "X-Real-IP:", Exempt: []string{"1.2.3.4/33"}, IPv6Prefix: 129,
		OnStoreError: "panic", CORSOrigins: []string{"example.org"}, MaxBody: -1, MaxMemory: 5, Ban: slowmode.Ban{After: slowmode.Every(time.Second)},
		Rules: []slowmode.Rule{
			{Name: "a", Limit: slowmode.Limit{Count: 5}, Mode: "watch", Match: []string{"/ok", "POST"}},
			{Name: "a", Match: []string{"/ok"}, By: []string{"user", "colour"}, Refund: []string{"4xx", "bad"}, Message: "Wait {second} s"},
			{Limit: slowmode.Limit{Per: time.Second}, MinText: -1, Messages: []slowmode.Message{{Language: "not a tag", Text: "x"}}},
		},
	}
	equal(t, "fields", fields(t, c), "trusted_proxies[1] client_ip_header exempt[0] ipv6_prefix on_store_error cors_origins[0] max_body max_memory ban.for "+
		"rules[0].mode rules[0].limit rules[0].match[1] rules[1].name rules[1].by[0] rules[1].by[1] rules[1].refund[1] rules[1].message "+
		"rules[2].name rules[2].limit rules[2].min_text rules[2].message.not a tag")
}

func TestForwardAuthRulesMayNeedNeitherBodyNorAnswer(t *testing.T) {
	fine, refunded := rule("fine", "POST /api.php?action=post", "1/s"), rule("refunded", "POST /a", "1/s")
	fine.QueryOnly, refunded.Refund = true, []string{"4xx"}
	c := rules(fine, refunded, rule("field", "POST /api.php?action=post", "1/s"), rule("text", "POST /a", "1/s", "text:content"))
	c.ForwardAuth = true
	equal(t, "fields", fields(t, c), "rules[1].refund rules[2].match[0] rules[3].by[0]")
}
