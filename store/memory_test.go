package store_test

import (
	"context"
	"testing"

	"github.com/slowmode/slowmode/store"
	"github.com/slowmode/slowmode/store/storetest"
)

func TestMemory(t *testing.T) {
	var memory store.Memory
	storetest.Run(t, func(context.Context) (store.Store, error) { return &memory, nil })
}
