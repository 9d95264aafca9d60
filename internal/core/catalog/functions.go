package catalog

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"tarn/internal/core/access"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

// ErrFunctionInUse reports a function that a mask or a row filter calls.
var ErrFunctionInUse = fault.Class{Name: "FUNCTION_IN_USE", State: "2BP01"}

// Callable is a function that may be called.
type Callable struct {
	metastore.Function
	// RunAs reads for its body, with the rights of its owner.
	RunAs *access.Caller
}

// Function finds a function.
func (s *Service) Function(ctx context.Context, name metastore.TableName) (metastore.Function, error) {
	return access.ReadAudited(ctx, s.Caller, access.Ref{Name: name}.Action("getFunction"), func(tx *access.Tx) (metastore.Function, error) {
		return tx.Function(name)
	})
}

// Callable finds a function that the caller may execute.
func (s *Service) Callable(ctx context.Context, name metastore.TableName) (Callable, error) {
	f, err := access.ReadAudited(ctx, s.Caller, access.Ref{Name: name}.Action("executeFunction"), func(tx *access.Tx) (metastore.Function, error) {
		return tx.Function(name, metastore.Execute)
	})
	if err != nil {
		return Callable{}, err
	}
	return Callable{f, s.Caller.RunAs(f.Owner)}, nil
}

// Functions lists the functions of a schema, of a catalog, or with no name of all.
func (s *Service) Functions(ctx context.Context, in access.NamespaceName) ([]metastore.Function, error) {
	return listInSchemas(ctx, s, "listFunctions", in, (*metastore.Tx).Functions)
}

// DefineFunction creates a function. With replace, an existing one takes the new
// routine and comment, and keeps its id.
func (s *Service) DefineFunction(ctx context.Context, name metastore.TableName, routine metastore.Routine, comment string, replace bool) error {
	return s.Caller.Change(ctx, access.Ref{Name: name}.Action("createFunction"), func(tx *access.Tx) error {
		f, err := tx.Function(name, metastore.Manage)
		if !replace || errors.Is(err, metastore.ErrFunctionNotFound) {
			var schema metastore.Namespace
			schema, err = tx.Namespace(access.NamespaceName{Catalog: name.Catalog, Schema: name.Schema}, metastore.CreateFunction)
			f = metastore.Function{Securable: tx.NewSecurable(name.Table), SchemaID: schema.ID, Catalog: schema.Parent, Schema: schema.Name}
		} else if err == nil {
			err = cmp.Or(tx.RequireRightsOf(f.Object(), f.Owner), requireGuarded(tx, f, routine))
		}
		if err != nil {
			return err
		}
		f.Routine, f.Comment = routine, comment
		tx.Touch(&f.Securable)
		return tx.Unchecked.SaveFunction(f)
	})
}

// requireGuarded leaves the changing of a mask or row filter to those who could drop it.
func requireGuarded(tx *access.Tx, f metastore.Function, routine metastore.Routine) error {
	tables, err := tx.Unchecked.TablesGuardedBy(f.ID)
	sameTypes := routine.Returns == f.Routine.Returns && routine.IsTable == f.Routine.IsTable &&
		slices.EqualFunc(routine.Parameters, f.Routine.Parameters, func(a, b metastore.Parameter) bool { return a.Type == b.Type })
	for _, table := range tables {
		if !tx.HoldsManage(table.Object()) {
			return access.ErrDenied.New("%s guards %s, on which %s does not have MANAGE; ask that table's owner to change it", f.Object(), tx.Mention(table.Object()), tx.User())
		}
		if !sameTypes && table.State == metastore.Active {
			return ErrFunctionInUse.New("%s guards %s, so its types cannot change; create another function, and set that", f.Object(), table.Object())
		}
	}
	return err
}

// AlterFunction changes a function's owner or comment.
func (s *Service) AlterFunction(ctx context.Context, name metastore.TableName, change Change) error {
	return s.Caller.Change(ctx, change.AddTo(access.Ref{Name: name}.Action("updateFunction")), func(tx *access.Tx) error {
		f, err := tx.Function(name, metastore.Manage)
		if err != nil {
			return err
		}
		if change.Name != nil {
			return fault.ErrUnsupported.New("a function cannot be renamed; create it under the new name, and drop this one")
		}
		if err := ApplyChange(tx, f.Object(), &f.Securable, change); err != nil {
			return err
		}
		if change.Owner != nil {
			err = cmp.Or(tx.RequireRightsOf(f.Object(), f.Owner), requireGuarded(tx, f, f.Routine))
		}
		if err != nil {
			return err
		}
		return tx.Unchecked.SaveFunction(f)
	})
}

// DropFunction drops a function for good, unless it guards a table.
func (s *Service) DropFunction(ctx context.Context, name metastore.TableName) error {
	return s.Caller.Change(ctx, access.Ref{Name: name}.Action("deleteFunction"), func(tx *access.Tx) error {
		f, err := tx.Function(name, metastore.Manage)
		if err != nil {
			return err
		}
		return dropFunction(tx, f)
	})
}

// dropFunction lets a dropped table lose its function. Brought back, it cannot be read.
func dropFunction(tx *access.Tx, f metastore.Function) error {
	tables, err := tx.Unchecked.TablesGuardedBy(f.ID)
	for _, table := range tables {
		if table.State == metastore.Active {
			return ErrFunctionInUse.New("%s guards %s; first give that mask or row filter another function", f.Object(), tx.Mention(table.Object()))
		}
	}
	if err != nil {
		return err
	}
	return tx.Unchecked.DeleteFunction(f.ID)
}

// DropFunctionsIn empties a namespace whose tables have been dropped.
func DropFunctionsIn(tx *access.Tx, n metastore.Namespace, cascade bool) error {
	functions, err := tx.Unchecked.Functions(n.ID)
	for _, f := range functions {
		if !cascade {
			return errNotEmpty(n, f.Object())
		}
		if err := dropFunction(tx, f); err != nil {
			return err
		}
	}
	return err
}
