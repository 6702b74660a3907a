package main

import (
	"testing"

	"github.com/slowmode/slowmode/examples/frameworks/internal/exampletest"
)

func TestApp(t *testing.T) { exampletest.Run(t, config, newApp) }
