package identity

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const secret = "a secret of the app, long enough"

func sign(t *testing.T, method jwt.SigningMethod, key any, kid string, claims jwt.MapClaims) string {
	t.Helper()
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = kid
	signed, err := token.SignedString(key)
	if err != nil {
		t.Fatal(err)
	}
	return signed
}

func valid(name string, value any) jwt.MapClaims {
	return jwt.MapClaims{name: value, "exp": time.Now().Add(time.Hour).Unix()}
}

func newJWT(t *testing.T, j JWT) UserFunc {
	t.Helper()
	user, err := NewJWT(t.Context(), j)
	if err != nil {
		t.Fatal(err)
	}
	return user
}

func request(header string, lines ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "http://app.example/tasks", nil)
	r.Header[header] = lines
	return r
}

func wantUser(t *testing.T, user UserFunc, r *http.Request, want string) {
	t.Helper()
	if got, err := user(r); got != want || err != nil {
		t.Errorf("%.200v: got %q, %v; want %q", r.Header, got, err, want)
	}
}

func TestJWTSaysWhyUntilATokenPasses(t *testing.T) {
	hs256 := func(claims jwt.MapClaims) string { return sign(t, jwt.SigningMethodHS256, []byte(secret), "", claims) }
	for token, want := range map[string]string{
		"opaque-session-id":                          "not a JWT",
		hs256(valid("id", "ann")):                    "set claim",
		hs256(jwt.MapClaims{"sub": "ann"}):           "no exp",
		hs256(jwt.MapClaims{"sub": "ann", "exp": 1}): "expired",
		sign(t, jwt.SigningMethodHS256, []byte("another secret"), "", valid("sub", "ann")): "check the key",
		sign(t, jwt.SigningMethodHS512, []byte(secret), "", valid("sub", "ann")):           "algorithm is HS256",
	} {
		var log bytes.Buffer
		settings := JWT{Secret: secret, Logger: slog.New(slog.NewTextHandler(&log, nil))}
		user := newJWT(t, settings)
		wantUser(t, user, request("Authorization"), "")
		wantUser(t, user, request("Authorization", token), "")
		wantUser(t, user, request("Authorization", token), "")
		if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, want) || strings.Contains(got, token) {
			t.Errorf("got %q, want one line with %q", got, want)
		}

		log.Reset()
		user = newJWT(t, settings)
		wantUser(t, user, request("Authorization", hs256(valid("sub", "ann"))), "ann")
		wantUser(t, user, request("Authorization", token), "")
		if log.Len() > 0 {
			t.Errorf("logged after a token had passed: %s", &log)
		}
	}
}

func TestJWTWithSecret(t *testing.T) {
	hs256 := func(claims jwt.MapClaims) string { return sign(t, jwt.SigningMethodHS256, []byte(secret), "", claims) }
	ann := hs256(valid("sub", "ann"))
	user := newJWT(t, JWT{Secret: secret})
	for _, line := range []string{"Bearer " + ann, "bearer   " + ann, ann, "Bearer " + ann + "="} {
		wantUser(t, user, request("Authorization", line), "ann")
	}
	wantUser(t, user, request("Authorization", "Bearer junk", "Bearer "+ann), "ann")
	for _, token := range []string{
		"", "a.b.c",
		hs256(jwt.MapClaims{"sub": "ann"}),
		hs256(jwt.MapClaims{"sub": "ann", "exp": time.Now().Add(-time.Second).Unix()}),
		hs256(valid("sub", true)),
		sign(t, jwt.SigningMethodHS256, []byte("another secret"), "", valid("sub", "ann")),
		sign(t, jwt.SigningMethodHS512, []byte(secret), "", valid("sub", "ann")),
		sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", valid("sub", "ann")),
	} {
		wantUser(t, user, request("Authorization", "Bearer "+token), "")
	}

	for claim, claims := range map[string]jwt.MapClaims{
		"data.users.0.id":        valid("data", map[string]any{"users": []any{map[string]any{"id": 9007199254740993}}}),
		"https://example.org/id": valid("https://example.org/id", 9007199254740993),
	} {
		user := newJWT(t, JWT{Secret: secret, Claim: claim, Cookie: "my_token", Algorithm: "hs256"})
		wantUser(t, user, request("Cookie", "my_token=junk; my.token="+strings.ReplaceAll(hs256(claims), ".", "%2E")), "9007199254740993")
		if _, err := user(request("Cookie", strings.Repeat("my_token=junk;", 9))); !errors.Is(err, errTooManyTokens) {
			t.Errorf("nine tokens: %v", err)
		}
	}
}

// keyServer publishes one key under the id in kid, and fails while that is empty.
type keyServer struct {
	url     string
	private ed25519.PrivateKey
	kid     atomic.Value
	fetches atomic.Int32
}

func newKeyServer(t *testing.T, kid string) *keyServer {
	t.Helper()
	s := &keyServer{private: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	s.kid.Store(kid)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.fetches.Add(1)
		if s.kid.Load() == "" {
			panic(http.ErrAbortHandler)
		}
		_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%q}]}`,
			s.kid.Load(), base64.RawURLEncoding.EncodeToString(s.private[ed25519.SeedSize:]))
	}))
	t.Cleanup(server.Close)
	s.url = server.URL + "/keys?token=hush"
	return s
}

func (s *keyServer) request(t *testing.T, kid string) *http.Request {
	t.Helper()
	return request("Authorization", "Bearer "+sign(t, jwt.SigningMethodEdDSA, s.private, kid, valid("sub", "ann")))
}

func TestJWKSFollowsRotationButNotInventedKeyIDs(t *testing.T) {
	keys := newKeyServer(t, "old")
	user := newJWT(t, JWT{JWKSURL: keys.url})
	wantUser(t, user, keys.request(t, "old"), "ann")
	confused := sign(t, jwt.SigningMethodHS256, []byte(keys.private[ed25519.SeedSize:]), "old", valid("sub", "ann"))
	wantUser(t, user, request("Authorization", "Bearer "+confused), "")

	keys.kid.Store("new")
	wantUser(t, user, keys.request(t, "new"), "ann")
	for i := range 50 {
		wantUser(t, user, keys.request(t, fmt.Sprint("invented", i)), "")
	}
	if n := keys.fetches.Load(); n != 2 {
		t.Errorf("%d fetches, want 2", n)
	}
}

func TestJWKSOutage(t *testing.T) {
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, nil))

	keys := newKeyServer(t, "")
	user := newJWT(t, JWT{JWKSURL: keys.url, Logger: logger})
	if got := log.String(); !strings.Contains(got, "cannot fetch user.jwt.jwks_url") || strings.Contains(got, "hush") {
		t.Errorf("log: %s", got)
	}
	keys.kid.Store("key")
	wantUser(t, user, keys.request(t, "key"), "ann")

	user = newJWT(t, JWT{JWKSURL: keys.url, Logger: logger})
	keys.kid.Store("")
	wantUser(t, user, keys.request(t, "other"), "")
	wantUser(t, user, keys.request(t, "key"), "ann")
}

func TestJWTMistakes(t *testing.T) {
	for _, c := range []struct {
		jwt   JWT
		field string
	}{
		{JWT{}, "user.jwt"},
		{JWT{Secret: "hush", JWKSURL: "https://example.org/hush"}, "user.jwt.jwks_url"},
		{JWT{JWKSURL: "example.org/hush"}, "user.jwt.jwks_url"},
		{JWT{Secret: "-----BEGIN PUBLIC KEY-----hush"}, "user.jwt.secret"},
		{JWT{Secret: "hush", Algorithm: "none"}, "user.jwt.algorithm"},
		{JWT{JWKSURL: "https://example.org", Algorithm: "HS256"}, "user.jwt.algorithm"},
		{JWT{Secret: "hush", Cookie: "token=hush"}, "user.jwt.cookie"},
	} {
		if got := c.jwt.Validate(); len(got) != 1 || got[0].Field != c.field || strings.Contains(got[0].Problem, "hush") {
			t.Errorf("%+v: got %v, want one mistake in %s that shows no secret", c.jwt, got, c.field)
		}
	}
}
