package admin

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"sync"

	"github.com/penstock-go/penstock/core/internal/directory"
	"github.com/penstock-go/penstock/core/store"
)

// rowOf is the text by which the API refers to a budget. It has what the store's
// lists have, so it holds no caller's value, and any instance understands it.
func rowOf(s *directory.Subject) string {
	described, _ := json.Marshal(s) // it has only numbers and strings
	return base64.RawURLEncoding.EncodeToString(slices.Concat(s.Alias[:], described))
}

func parseRow(row string) (s directory.Subject, ok bool) {
	data, err := base64.RawURLEncoding.DecodeString(row)
	if err != nil || len(data) < len(s.Alias) || !store.IsAlias(data[:len(s.Alias)]) {
		return s, false
	}
	described := data[copy(s.Alias[:], data):]
	return s, json.Unmarshal(described, &s) == nil
}

// shownKept is the least number of budgets that shown remembers.
const shownKept = 2048

// shown remembers the budgets in the latest answers. A row alone does not lead to a budget in memory.
type shown struct {
	mu sync.Mutex
	// When newer is full, it takes the place of older.
	newer, older map[store.Alias]directory.Subject
}

func (s *shown) add(subject directory.Subject) {
	if subject.Hash == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newer == nil || len(s.newer) == shownKept {
		s.newer, s.older = make(map[store.Alias]directory.Subject), s.newer
	}
	s.newer[subject.Alias] = subject
}

func (s *shown) get(alias store.Alias) (subject directory.Subject, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	subject, found = s.newer[alias]
	if !found {
		subject, found = s.older[alias]
	}
	return subject, found
}
