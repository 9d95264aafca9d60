// Package fault gives errors the class and SQLSTATE that users see.
//
// Each package declares the classes that it raises. Callers match them with
// errors.Is(err, class).
package fault

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Class is a kind of failure. A sub-class is named PARENT.CHILD.
type Class struct {
	Name  string
	State string
}

// Classes that belong to no one package.
var (
	ErrInternal    = Class{Name: "INTERNAL_ERROR", State: "XX000"}
	ErrCancelled   = Class{Name: "OPERATION_CANCELED", State: "HY008"}
	ErrUnsupported = Class{Name: "UNSUPPORTED_FEATURE", State: "0A000"}
	ErrInvalid     = Class{Name: "INVALID_PARAMETER_VALUE", State: "22023"}
)

// ErrConflict reports a commit that lost to another. Nothing was committed, and
// its sub-classes say why.
var ErrConflict = Class{Name: "DELTA_CONCURRENT_MODIFICATION", State: "2D521"}

func (c Class) Error() string { return c.Name }

// Sub returns the sub-class of c with the given name.
func (c Class) Sub(name string) Class { return Class{Name: c.Name + "." + name, State: c.State} }

// New returns an error of class c. The message says what happened and what to
// do next; %w wraps a cause.
func (c Class) New(format string, args ...any) error {
	return &classified{class: c, error: fmt.Errorf(format, args...)}
}

type classified struct {
	error
	class Class
}

func (e *classified) Unwrap() error { return e.error }

func (e *classified) Is(target error) bool {
	class, ok := target.(Class)
	return ok && (e.class == class || strings.HasPrefix(e.class.Name, class.Name+"."))
}

// ClassOf returns the outermost class in err's chain.
func ClassOf(err error) Class {
	if e, ok := errors.AsType[*classified](err); ok {
		return e.class
	}
	if errors.Is(err, context.Canceled) {
		return ErrCancelled
	}
	return ErrInternal
}

// Format renders err for a user: "[CLASS] message. SQLSTATE: xxxxx".
func Format(err error) string {
	class := ClassOf(err)
	return fmt.Sprintf("[%s] %s. SQLSTATE: %s", class.Name, strings.TrimRight(err.Error(), ". \n"), class.State)
}

// Ignore returns err, unless it is the expected one.
func Ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
