package main

import (
	"testing"

	"github.com/penstock-go/penstock/internal/shoptest"
)

func TestMain(m *testing.M) { shoptest.Main(m, main) }

func TestEleventhRequestIsRefused(t *testing.T) { shoptest.Start(t).ExpectLimit(t) }
