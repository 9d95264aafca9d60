package sql

import (
	"context"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
	"tarn/internal/sql/syntax"
)

// run runs any statement. It lists those that can return rows.
func (x *execution) run(ctx context.Context, statement syntax.Statement) (Result, error) {
	switch s := statement.(type) {
	case *syntax.Query:
		return x.query(ctx, s)
	case *syntax.Insert:
		return x.insert(ctx, s)
	case *syntax.CopyInto:
		return x.copyInto(ctx, s)
	case *syntax.Update:
		return x.update(ctx, s)
	case *syntax.Delete:
		return x.deleteRows(ctx, s)
	case *syntax.Merge:
		return x.merge(ctx, s)
	case *syntax.Atomic:
		return x.atomic(ctx, s)
	case *syntax.Compound:
		return x.compound(ctx, s)
	case *syntax.Execute:
		return x.executeImmediate(ctx, s)
	case *syntax.Set:
		return x.set(s)
	case *syntax.Show:
		return x.show(ctx, s)
	case *syntax.Search:
		return x.search(ctx, s)
	case *syntax.List:
		return x.listFiles(ctx, s)
	case *syntax.Transfer:
		return x.transfer(ctx, s)
	case *syntax.ShowGrants:
		return x.showGrants(ctx, s)
	case *syntax.ShowPrincipals:
		return x.showPrincipals(ctx, s)
	case *syntax.ShowShareGrants:
		return x.showShareGrants(ctx, s)
	case *syntax.Describe:
		return x.describe(ctx, s)
	case *syntax.DescribeQuery:
		return x.describeQuery(ctx, s)
	case *syntax.Explain:
		return x.explain(ctx, s)
	case *syntax.DescribeDetail:
		return x.describeDetail(ctx, s)
	case *syntax.DescribeHistory:
		return x.describeHistory(ctx, s)
	case *syntax.CreateTable:
		return x.createTable(ctx, s)
	case *syntax.Alter:
		return x.alter(ctx, s)
	case *syntax.Restore:
		return x.restore(ctx, s)
	case *syntax.Optimize:
		return x.optimize(ctx, s)
	case *syntax.Reorg:
		return x.reorg(ctx, s)
	case *syntax.Vacuum:
		return x.vacuum(ctx, s)
	case *syntax.Fsck:
		return x.fsck(ctx, s)
	}
	return Result{}, x.runWithoutRows(ctx, statement)
}

func (x *execution) runWithoutRows(ctx context.Context, statement syntax.Statement) error {
	switch s := statement.(type) {
	case *syntax.Use:
		return x.use(ctx, s)
	case *syntax.Declare:
		return x.declare(ctx, s)
	case *syntax.SetVariables:
		return x.setVariables(ctx, s)
	case *syntax.Refresh:
		_, err := x.inspect(ctx, s.Table) // every statement reads the latest version
		return err
	case *syntax.RefreshForeign:
		return x.refreshForeign(ctx, s)
	case *syntax.CreateNamespace:
		return x.createNamespace(ctx, s)
	case *syntax.CreateForeignCatalog:
		return x.createForeignCatalog(ctx, s)
	case *syntax.CreateLocation:
		return x.createLocation(ctx, s)
	case *syntax.CreateCredential:
		return x.createCredential(ctx, s)
	case *syntax.CreateConnection:
		return x.createConnection(ctx, s)
	case *syntax.CreateFunction:
		return x.createFunction(ctx, s)
	case *syntax.CreateVolume:
		return x.createVolume(ctx, s)
	case *syntax.UndropVolume:
		return x.onVolume(ctx, s.Name, x.caller.Catalog.UndropVolume)
	case *syntax.CreateView:
		return x.createView(ctx, s)
	case *syntax.CreateShare:
		return x.createSharingObject(ctx, metastore.ShareKind, s.Name, s.Comment, s.IfNotExists)
	case *syntax.CreateRecipient:
		return x.createSharingObject(ctx, metastore.RecipientKind, s.Name, s.Comment, s.IfNotExists)
	case *syntax.Drop:
		return x.drop(ctx, s)
	case *syntax.Undrop:
		return x.undrop(ctx, s)
	case *syntax.Truncate:
		return x.truncate(ctx, s)
	case *syntax.Analyze:
		return x.analyze(ctx, s)
	case *syntax.Repair:
		return x.repair(ctx, s)
	case *syntax.ConvertToDelta:
		return x.convertToDelta(ctx, s)
	case *syntax.Grant:
		return x.grant(ctx, s)
	case *syntax.GrantShare:
		return x.grantShare(ctx, s)
	case *syntax.CreatePrincipal:
		return x.createPrincipal(ctx, s)
	case *syntax.DropPrincipal:
		return x.dropPrincipal(ctx, s)
	case *syntax.AlterGroup:
		return x.caller.AlterGroup(ctx, s.Name, s.Add, s.Remove)
	case *syntax.Begin:
		x.begin()
		return nil
	case *syntax.Commit:
		return x.commit(ctx)
	case *syntax.Rollback:
		x.transaction = nil
		return nil
	}
	return unsupported(statement, "this statement")
}

// alter lists the actions that are operations of their own. The rest change an object's definition.
func (x *execution) alter(ctx context.Context, s *syntax.Alter) (Result, error) {
	switch s.Action.(type) {
	case *syntax.SetManaged, *syntax.UnsetManaged, *syntax.SetExternal:
		// A server lifts its limits for a conversion, and the rest of the script would escape them too.
		if x.within.isScript {
			return Result{}, unsupportedBut(s, "a conversion within BEGIN ... END", "run it as a statement of its own")
		}
	}
	switch action := s.Action.(type) {
	case *syntax.SetManaged:
		return x.setManaged(ctx, s, action)
	case *syntax.UnsetManaged:
		return x.unsetManaged(ctx, s, action)
	case *syntax.SetExternal:
		return x.setExternal(ctx, s.Name, action)
	case *syntax.DropConnection:
		return Result{}, x.detachCatalog(ctx, s.Name, action)
	case *syntax.SetOptions:
		return Result{}, x.setOptions(ctx, s, action)
	case *syntax.SetPredictiveOptimization:
		return Result{}, x.setPredictiveOptimization(ctx, s, action)
	case *syntax.SetRowDeletion:
		return Result{}, x.setRowDeletion(ctx, s.Name, action)
	case *syntax.SetMask:
		return Result{}, x.setMask(ctx, s.Name, action)
	case *syntax.SetRowFilter:
		return Result{}, x.setRowFilter(ctx, s.Name, action)
	case *syntax.SetQuery:
		return Result{}, x.alterViewQuery(ctx, s.Name, action)
	}
	return Result{}, x.alterObject(ctx, s)
}

func unsupported(node syntax.Statement, what string) error {
	return unsupportedBut(node, what, "docs/sql.md lists what is")
}

func unsupportedBut(node syntax.Statement, what, advice string) error {
	return fault.ErrUnsupported.New("%s is not supported; %s (%s)", what, advice, node.Position().Where())
}
