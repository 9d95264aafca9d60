package fault_test

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/ground/fault"
)

func TestErrorsMatchTheirClassParentAndCause(t *testing.T) {
	child := fault.ErrInvalid.Sub("CHILD")
	err := fmt.Errorf("opening: %w", child.New("cut short: %w", io.EOF))

	require.ErrorIs(t, err, child)
	require.ErrorIs(t, err, fault.ErrInvalid)
	require.ErrorIs(t, err, io.EOF)
	require.NotErrorIs(t, err, fault.ErrInvalid.Sub("CHI"))
	require.Equal(t, "[INVALID_PARAMETER_VALUE.CHILD] opening: cut short: EOF. SQLSTATE: 22023", fault.Format(err))
}

func TestUnclassifiedErrors(t *testing.T) {
	require.Equal(t, fault.ErrInternal, fault.ClassOf(io.EOF))
	require.Equal(t, fault.ErrCancelled, fault.ClassOf(context.Canceled))
}

func TestIgnoreDropsOnlyTheExpectedError(t *testing.T) {
	require.NoError(t, fault.Ignore(nil, io.EOF))
	require.NoError(t, fault.Ignore(fmt.Errorf("reading: %w", io.EOF), io.EOF))
	require.NoError(t, fault.Ignore(fault.ErrInvalid.Sub("CHILD").New("too long"), fault.ErrInvalid))

	other := fault.ErrInvalid.New("too long")
	require.Same(t, other, fault.Ignore(other, fault.ErrInvalid.Sub("CHILD")))
}
