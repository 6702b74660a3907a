package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"

	"github.com/slowmode/slowmode"
	"github.com/slowmode/slowmode/internal/key"
)

const (
	maxTokens = 8 // in one request

	keysTimeout = 3 * time.Second
	keysMaxAge  = 10 * time.Minute
	// keysMinAge spaces the fetches that tokens with unknown key ids can cause.
	keysMinAge = 15 * time.Second
)

var (
	secretAlgorithms = []string{"HS256", "HS384", "HS512"}
	publicAlgorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

	errTooManyTokens = fmt.Errorf("the request holds more than %d tokens", maxTokens)
	errNoClaim       = errors.New("the token names no user")
)

// JWT says how to verify a JSON Web Token. It takes Secret or JWKSURL.
type JWT struct {
	Secret  string
	JWKSURL string
	// Claim is the dotted path of the user's id; "" means "sub".
	Claim string
	// Cookie holds the token; "" means the Authorization header.
	Cookie string
	// Algorithm is the only one accepted. "" means HS256 with a secret, and
	// that of the published key with JWKSURL.
	Algorithm string
	// Logger is told when the keys cannot be fetched, and why tokens fail while
	// none has passed; nil means slog.Default.
	Logger *slog.Logger
}

// Validate returns every mistake in j, without using the network.
func (j JWT) Validate() slowmode.Mistakes {
	var mistakes slowmode.Mistakes
	add := func(field, problem string) {
		mistakes = append(mistakes, slowmode.Mistake{Field: "user.jwt" + field, Problem: problem})
	}
	switch {
	case j.Secret == "" && j.JWKSURL == "":
		add("", "tokens cannot be verified without a key; set secret (such as ${JWT_SECRET}) or jwks_url")
	case j.Secret != "" && j.JWKSURL != "":
		add(".jwks_url", "secret is set as well; keep one of the two")
	case strings.Contains(j.Secret, "-----BEGIN"):
		add(".secret", "this is a PEM key, and secret is for a shared HMAC secret; for a key pair use jwks_url")
	case len(j.algorithms()) == 0 && j.Secret != "":
		add(".algorithm", fmt.Sprintf("%q does not go with secret; use %s", j.Algorithm, strings.Join(secretAlgorithms, ", ")))
	case len(j.algorithms()) == 0:
		add(".algorithm", fmt.Sprintf("%q does not go with jwks_url; use %s", j.Algorithm, strings.Join(publicAlgorithms, ", ")))
	}
	if u, err := url.Parse(j.JWKSURL); j.JWKSURL != "" && (err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http") {
		add(".jwks_url", "this is not an http or https URL; write it like https://login.example.org/.well-known/jwks.json")
	}
	if j.Cookie != "" && !validCookieName(j.Cookie) {
		add(".cookie", "this is not a cookie's name; give the name alone, without a value")
	}
	return mistakes
}

// algorithms returns those that a token may use. A secret never verifies a
// public-key algorithm, nor a public key an HMAC.
func (j JWT) algorithms() []string {
	family, wanted := publicAlgorithms, j.Algorithm
	if j.Secret != "" {
		family, wanted = secretAlgorithms, cmp.Or(wanted, secretAlgorithms[0])
	}
	return slices.DeleteFunc(slices.Clone(family), func(name string) bool {
		return wanted != "" && !strings.EqualFold(name, wanted)
	})
}

// NewJWT returns the user of a request's first valid token. A token must be
// signed, and have an expiry that has not passed. Published keys are kept
// fresh until ctx ends; if they cannot be fetched, the last ones stay in use.
func NewJWT(ctx context.Context, j JWT) (UserFunc, error) {
	if mistakes := j.Validate(); len(mistakes) > 0 {
		return nil, mistakes
	}
	keys, err := j.keys(ctx)
	if err != nil {
		return nil, err
	}
	// Padding is allowed because apps allow it: a token that the app accepts
	// and the guard does not would get the address's quota on top of the user's.
	parser := jwt.NewParser(jwt.WithValidMethods(j.algorithms()), jwt.WithExpirationRequired(),
		jwt.WithJSONNumber(), jwt.WithPaddingAllowed())
	claim := cmp.Or(j.Claim, "sub")
	// Once a token has named a user the settings are right, and bad tokens are the visitors' own affair.
	var proven atomic.Bool
	warnings := rate.Sometimes{Interval: time.Minute}
	return func(r *http.Request) (string, error) {
		var failure error
		for i, token := range j.tokens(r) {
			if i == maxTokens {
				return "", errTooManyTokens
			}
			claims := jwt.MapClaims{}
			if _, failure = parser.ParseWithClaims(token, claims, keys); failure != nil {
				continue
			}
			if id := idAt(map[string]any(claims), claim); id != "" {
				proven.CompareAndSwap(false, true)
				return id, nil
			}
			failure = errNoClaim
			break
		}
		if failure != nil && !proven.Load() {
			warnings.Do(func() {
				cmp.Or(j.Logger, slog.Default()).Warn("user.jwt has accepted no token yet; visitors count by address", "cause", j.cause(failure))
			})
		}
		return "", nil
	}, nil
}

// cause says why a token failed. It quotes nothing of the token, as the parser's errors may.
func (j JWT) cause(failure error) string {
	switch {
	case errors.Is(failure, errNoClaim):
		return "the token has no string or number at " + cmp.Or(j.Claim, "sub") + "; set claim to where the user's id is"
	case errors.Is(failure, jwt.ErrTokenMalformed):
		return "the token is not a JWT"
	case errors.Is(failure, jwt.ErrTokenRequiredClaimMissing):
		return "the token has no exp; have the app set an expiry"
	case errors.Is(failure, jwt.ErrTokenInvalidClaims):
		return "the token has expired, or is not valid yet"
	default:
		return "the token's signature does not verify; check the key, and that the algorithm is " + strings.Join(j.algorithms(), " or ")
	}
}

func (j JWT) tokens(r *http.Request) []string {
	var tokens []string
	add := func(text string) bool {
		// The token is the last word, whatever scheme stands before it.
		tokens = append(tokens, text[strings.LastIndexAny(text, " \t")+1:])
		return len(tokens) <= maxTokens
	}
	if j.Cookie != "" {
		key.EachCookie(r, j.Cookie, add)
	} else {
		key.EachHeader(r, "Authorization", add)
	}
	return tokens
}

func (j JWT) keys(ctx context.Context) (jwt.Keyfunc, error) {
	if j.Secret != "" {
		secret := []byte(j.Secret)
		return func(*jwt.Token) (any, error) { return secret, nil }, nil
	}
	logFailure := func(_ context.Context, err error) {
		if ctx.Err() != nil {
			return
		}
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // the URL may hold a secret
		}
		cmp.Or(j.Logger, slog.Default()).Warn("cannot fetch user.jwt.jwks_url; tokens signed by keys not yet known count by address", "error", err)
	}
	set, err := keyfunc.NewDefaultOverrideCtx(ctx, []string{j.JWKSURL}, keyfunc.Override{
		HTTPTimeout:             keysTimeout,
		RateLimitWaitMax:        keysTimeout,
		RefreshInterval:         keysMaxAge,
		RefreshUnknownKID:       rate.NewLimiter(rate.Every(keysMinAge), 1),
		RefreshErrorHandlerFunc: func(string) func(context.Context, error) { return logFailure },
	})
	if err != nil {
		return nil, fmt.Errorf("user.jwt.jwks_url: %w", err)
	}
	return set.Keyfunc, nil
}
