package request

import "reflect"

// findClaim tries a dotted name whole, then as a path.
func findClaim(claims map[string]any, name string) any {
	if value, ok := claims[name]; ok {
		return value
	}
	for i := range len(name) {
		if name[i] == '.' && claims[name[:i]] != nil {
			if value := findClaim(asClaims(claims[name[:i]]), name[i+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

// asClaims also takes the map types that libraries and programs have for nested claims.
func asClaims(value any) map[string]any {
	if claims, ok := value.(map[string]any); ok {
		return claims
	}
	m := reflect.ValueOf(value)
	if m.Kind() != reflect.Map || m.Type().Key().Kind() != reflect.String {
		return nil
	}
	claims := make(map[string]any, m.Len())
	for key, item := range m.Seq2() {
		claims[key.String()] = item.Interface()
	}
	return claims
}
