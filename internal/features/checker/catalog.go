package checker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/core/record"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
)

// Scope is a schema, a catalog, or with the zero value the whole metastore.
type Scope struct{ Catalog, Schema string }

// Includes reports whether a full name is that of the scope, or of something in it.
func (s Scope) Includes(fullName string) bool {
	prefix := strings.Trim(s.Catalog+"."+s.Schema, ".")
	return prefix == "" || strings.HasPrefix(fullName+".", strings.ToLower(prefix)+".")
}

// Catalog returns the findings that belong to no active table. They are for admins.
func (c *Checker) Catalog(ctx context.Context, home storage.Location, scope Scope) ([]Finding, error) {
	records, err := c.records(ctx, scope)
	if err != nil {
		return nil, err
	}
	leftovers, err := c.leftovers(ctx, scope)
	if err != nil {
		return nil, err
	}
	unowned, err := c.unownedDirectories(ctx, home, scope)
	return slices.Concat(records, leftovers, unowned), err
}

func (c *Checker) leftovers(ctx context.Context, scope Scope) (findings []Finding, _ error) {
	leftovers, err := c.Converter.Leftovers(ctx)
	for _, left := range leftovers {
		at := left.Location.Location
		switch {
		case !scope.Includes(left.TableName):
		case left.Err != nil:
			findings = append(findings, Unchecked(left.TableName, at, left.Err))
		default:
			finding := Finding{Table: left.TableName, Kind: Leftover, Location: at, Detail: "is still fenced, and its table has been purged"}
			if left.Readable {
				finding.Detail = "can still be read, and its table has been purged"
			}
			finding.Repair = fmt.Sprintf("delete it with `tarn leftovers delete %s`", at)
			if left.TableType == metastore.Managed {
				finding.Repair = fmt.Sprintf("if it has its data files, reopen it with `tarn recover %s`; or %s", at, finding.Repair)
			}
			findings = append(findings, finding)
		}
	}
	return findings, err
}

func (c *Checker) unownedDirectories(ctx context.Context, home storage.Location, scope Scope) (findings []Finding, _ error) {
	roots, err := c.managedRoots(ctx, scope)
	if err != nil {
		return nil, err
	}
	if scope == (Scope{}) && c.Meta.CheckDisk() == nil {
		roots = append(roots, home)
	}
	for _, root := range roots {
		unowned, err := c.unownedUnder(ctx, root)
		if err != nil {
			findings = append(findings, Unchecked("", root, err))
		}
		for _, dir := range unowned {
			findings = append(findings, Finding{
				Kind: UnownedDirectory, Location: dir, Detail: "is in managed storage, and belongs to no table of this metastore",
				Repair: fmt.Sprintf("if the metastore is older than it, run `tarn recover %s`; otherwise move it out of managed storage, where it can be registered or deleted", root),
			})
		}
	}
	return findings, ctx.Err()
}

func (c *Checker) managedRoots(ctx context.Context, scope Scope) (roots []storage.Location, _ error) {
	err := c.Meta.View(ctx, func(tx *metastore.Tx) error {
		catalogs, err := tx.Catalogs()
		if err != nil {
			return err
		}
		schemas, err := tx.AllSchemas()
		for _, n := range slices.Concat(catalogs, schemas) {
			if !n.ManagedRoot.IsZero() && scope.Includes(n.FullName()) {
				roots = append(roots, n.ManagedRoot.Location)
			}
		}
		return err
	})
	return roots, err
}

// unownedUnder lists, then asks the metastore, and then looks again. A table is recorded
// before its first file and forgotten after its last, so one that comes or goes is not taken for unowned.
func (c *Checker) unownedUnder(ctx context.Context, root storage.Location) (unowned []storage.Location, _ error) {
	dirs, err := c.tableDirectories(ctx, root)
	if err != nil {
		return nil, err
	}
	var unclaimed []storage.Location
	err = c.Meta.View(ctx, func(tx *metastore.Tx) error {
		for _, dir := range dirs {
			_, claimed, err := tx.TableClaimOver(dir.Resolved())
			if err != nil {
				return err
			}
			if !claimed {
				unclaimed = append(unclaimed, dir)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, dir := range unclaimed {
		empty, err := storage.IsEmpty(ctx, c.Converter.Store, dir)
		if err != nil {
			return nil, err
		}
		if !empty {
			unowned = append(unowned, dir)
		}
	}
	return unowned, nil
}

// tableDirectories lists where a managed location holds tables, whichever catalog or schema put them there.
func (c *Checker) tableDirectories(ctx context.Context, root storage.Location) ([]storage.Location, error) {
	managed := metastore.HomeStorage(root)
	namespaces, err := c.subdirectories(ctx, managed.Join("catalogs"), managed.Join("schemas"))
	if err != nil {
		return nil, err
	}
	parents := []storage.Location{managed.Join("tables")}
	for _, namespace := range namespaces {
		parents = append(parents, namespace.Join("tables"))
	}
	return c.subdirectories(ctx, parents...)
}

func (c *Checker) subdirectories(ctx context.Context, parents ...storage.Location) (dirs []storage.Location, _ error) {
	for _, parent := range parents {
		for dir, err := range c.Converter.Store.List(ctx, parent, storage.ListOptions{Shallow: true, Directories: true}) {
			if err != nil {
				return nil, err
			}
			dirs = append(dirs, dir.Location)
		}
	}
	slices.SortFunc(dirs, func(a, b storage.Location) int { return strings.Compare(a.Key, b.Key) })
	return dirs, nil
}

// records holds the metastore against the catalog's records. A record that is merely
// damaged may be of any schema, and so is reported only for the whole metastore.
func (c *Checker) records(ctx context.Context, scope Scope) (findings []Finding, _ error) {
	problems, err := c.Recorder.Inspect(ctx)
	for _, problem := range problems {
		finding := Finding{Location: problem.Dir, Detail: problem.Err.Error()}
		switch {
		case errors.Is(problem.Err, metastore.ErrNeedsRecovery):
			finding.Kind, finding.Repair = NeedsRecovery, "run `tarn recover`"
		case scope != (Scope{}):
			continue
		case errors.Is(problem.Err, record.ErrDamaged), errors.Is(problem.Err, record.ErrNotFound):
			finding.Kind, finding.Repair = DamagedRecord, "run `tarn recover`, which writes it afresh from this metastore"
		default:
			finding = Unchecked("", problem.Dir, problem.Err)
		}
		findings = append(findings, finding)
	}
	return findings, err
}
