package gateway

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// secret is a value that comes from a file or the environment, as any user of the machine can read a command line.
type secret struct {
	variable, flag string
	file           string
}

// given counts an empty variable too: a secret that a deployment failed to fill in is an error, not a choice.
func (s secret) given() bool {
	_, set := os.LookupEnv(s.variable)
	return set || s.file != ""
}

func (s secret) String() string {
	if s.file != "" {
		return "--" + s.flag
	}
	return s.variable
}

// read prefers the file, and drops the byte order mark and line ending that an editor adds.
func (s secret) read(shortest int) (string, error) {
	text := os.Getenv(s.variable)
	if s.file != "" {
		content, err := os.ReadFile(s.file)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			return "", fmt.Errorf("%s: %w", s, pathErr.Err) // without the name, which may be the secret itself by mistake
		} else if err != nil {
			return "", err
		}
		text = string(content)
	}
	text = strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n")
	switch {
	case text == "":
		return "", fmt.Errorf("%s is empty", s)
	case len(text) < shortest:
		return "", fmt.Errorf("%s has %d bytes, which could be guessed; it needs at least %d", s, len(text), shortest)
	}
	return text, nil
}
