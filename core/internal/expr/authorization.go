package expr

import (
	"slices"
	"strings"
)

// schemes are spelt as their clients usually do, so that a well-formed header is its own canonical text.
var schemes = []string{
	"Bearer", "Basic", "Token", "ApiKey", "Api-Key", "Digest", "DPoP", "OAuth", "JWT", "NTLM", "Negotiate", "SharedKey",
	"AWS", "AWS4-HMAC-SHA256", "HMAC", "HMAC-SHA256", "MAC", "HOBA", "GNAP", "SSWS", "PrivateToken", "SCRAM-SHA-1", "SCRAM-SHA-256", "vapid",
	"Client-ID", "SharedKeyLite", "SharedAccessSignature", "GenieKey", "DeepL-Auth-Key", "Klaviyo-API-Key", "GoogleLogin", "KakaoAK", "SAML",
}

// cutScheme splits an Authorization header. ok is false for one that is a single word, such as a bare API key.
func cutScheme(header string) (scheme, credentials string, ok bool) {
	end := strings.IndexAny(header, " \t")
	if end <= 0 {
		return "", "", false
	}
	return header[:end], strings.TrimLeft(header[end:], " \t"), true
}

// knownScheme returns the usual spelling of a scheme, or "".
func knownScheme(scheme string) string {
	i := slices.IndexFunc(schemes, func(known string) bool { return strings.EqualFold(known, scheme) })
	if i < 0 {
		return ""
	}
	return schemes[i]
}

// canonicalAuthorization gives one spelling to the headers that carry the same credentials.
// Servers ignore the scheme's case and the spaces after it, so those must not open a new budget.
func canonicalAuthorization(header string) string {
	header = strings.Trim(header, " \t") // over HTTP/2, net/http leaves these in
	scheme, credentials, ok := cutScheme(header)
	if !ok {
		return header
	}
	canonical := knownScheme(scheme)
	if canonical == "" {
		canonical = strings.ToUpper(scheme[:1]) + strings.ToLower(scheme[1:])
	}
	if scheme == canonical && header[len(scheme)] == ' ' && len(header) == len(scheme)+1+len(credentials) {
		return header
	}
	return canonical + " " + credentials
}

// BearerToken returns the token of an Authorization header, or "" if it has another scheme.
func BearerToken(header string) string {
	scheme, token, _ := cutScheme(strings.TrimSpace(header))
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return token
}

func (n *Node) isAuthorization() bool { return n.Op == Header && n.Name == "Authorization" }

// spellLike gives a constant the spelling that source would give the same text, so that the two can be compared.
func spellLike(source, constant *Node) *Node {
	if !source.isAuthorization() || constant.Op != Constant || constant.Type != Text {
		return constant
	}
	if scheme := knownScheme(constant.Name); scheme != "" {
		return TextConstant(scheme)
	}
	return TextConstant(canonicalAuthorization(constant.Name))
}
