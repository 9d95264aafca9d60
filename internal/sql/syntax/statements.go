package syntax

import (
	"time"

	"tarn/internal/ground/types"
)

// Statement is a pointer to a Query or to one of the statement nodes below.
type Statement interface{ Position() Pos }

// Object is a kind of thing in the catalog, as SQL spells it.
type Object string

// The kinds of object. DATABASE and NAMESPACE are read as SCHEMA.
const (
	CatalogObject  Object = "CATALOG"
	SchemaObject   Object = "SCHEMA"
	TableObject    Object = "TABLE"
	ViewObject     Object = "VIEW"
	LocationObject Object = "EXTERNAL LOCATION"
)

// Property is a key and its value, in properties, options or tags.
type Property struct{ Key, Value string }

// Assignment is column = value, in SET or PARTITION. A dynamic partition has no value.
type Assignment struct {
	Column Name
	Value  Expr
}

// ColumnDef defines a column. Field holds its comment, and the declared type of
// CHAR and VARCHAR, as metadata. Its type is empty where only a name was given.
type ColumnDef struct {
	Pos
	Field     types.Field
	Default   *SourceExpr
	Generated *SourceExpr
	Identity  *Identity
	Mask      *Guard
}

// Identity is GENERATED {ALWAYS | BY DEFAULT} AS IDENTITY.
type Identity struct {
	Always      bool
	Start, Step int64
}

// Constraint has the kind CHECK, PRIMARY KEY, FOREIGN KEY or UNIQUE. Name may be empty.
type Constraint struct {
	Pos
	Name, Kind    string
	Check         *SourceExpr
	Columns       []string
	Parent        Name
	ParentColumns []string
}

// Clustering is CLUSTER BY. With no columns and no Auto, it is NONE.
type Clustering struct {
	Columns []Name
	Auto    bool
}

// Statements that create and remove objects.
type (
	// CreateNamespace is CREATE CATALOG or CREATE SCHEMA.
	CreateNamespace struct {
		Pos
		Object          Object
		Name            Name
		IfNotExists     bool
		ManagedLocation string
		Comment         string
		Properties      []Property
		RetainDropped   *time.Duration
	}
	// CreateLocation is CREATE EXTERNAL LOCATION.
	CreateLocation struct {
		Pos
		Name                     Name
		IfNotExists              bool
		URL, Credential, Comment string
	}
	// CreateTable is CREATE [OR REPLACE] TABLE or REPLACE TABLE. Columns typed
	// within PARTITIONED BY are appended to Columns.
	CreateTable struct {
		Pos
		Name                Name
		Replace             bool
		MustExist           bool // REPLACE TABLE without CREATE OR
		External            bool
		IfNotExists         bool
		Columns             []ColumnDef
		Constraints         []Constraint
		Format              string // in lower case; empty without USING
		Options, Properties []Property
		Location, Comment   string
		PartitionedBy       []string
		ClusterBy           *Clustering
		RowFilter           *Guard
		RowDeletion         *RowDeletion
		Query               *Query
		Like                *Name
		Clone               *Table
		Shallow             bool
	}
	// CreateView is CREATE [OR REPLACE] [TEMPORARY] VIEW. Text is the query's source.
	CreateView struct {
		Pos
		Name                            Name
		Replace, Temporary, IfNotExists bool
		Columns                         []ColumnDef
		Comment                         string
		Properties                      []Property
		Query                           *Query
		Text                            string
	}
	// Drop removes an object.
	Drop struct {
		Pos
		Object                   Object
		Name                     Name
		IfExists, Cascade, Force bool
	}
	// Undrop is UNDROP TABLE, by name or WITH ID.
	Undrop struct {
		Pos
		Name Name
		ID   string
	}
	// Alter changes an object. COMMENT ON is an Alter too.
	Alter struct {
		Pos
		Object Object
		Name   Name
		Action Action
	}
)

// Action is a pointer to one of the changes below.
type Action interface{ Position() Pos }

// The changes that Alter makes.
type (
	// Rename is RENAME TO.
	Rename struct {
		Pos
		To Name
	}
	// SetOwner is [SET] OWNER TO.
	SetOwner struct {
		Pos
		Owner string
	}
	// SetComment is COMMENT ON. IS NULL gives an empty comment.
	SetComment struct {
		Pos
		Comment string
	}
	// SetManagedLocation is SET MANAGED LOCATION.
	SetManagedLocation struct {
		Pos
		Location string
	}
	// SetLocation is SET LOCATION, or an external location's SET URL.
	SetLocation struct {
		Pos
		Location string
	}
	// SetRetainDropped is [SET] RETAIN DROPPED TO.
	SetRetainDropped struct {
		Pos
		Period time.Duration
	}
	// SetProperties is SET TBLPROPERTIES or SET DBPROPERTIES.
	SetProperties struct {
		Pos
		Properties []Property
	}
	// UnsetProperties is UNSET TBLPROPERTIES.
	UnsetProperties struct {
		Pos
		Keys     []string
		IfExists bool
	}
	// SetTags is SET TAGS.
	SetTags struct {
		Pos
		Tags []Property
	}
	// UnsetTags is UNSET TAGS.
	UnsetTags struct {
		Pos
		Keys []string
	}
	// TagColumn is SET TAGS or UNSET TAGS of a column.
	TagColumn struct {
		Pos
		Column Name
		Set    []Property
		Unset  []string
	}
	// SetManaged is SET MANAGED. Mode is MOVE, COPY or empty.
	SetManaged struct {
		Pos
		Mode                           string
		TruncateUniformHistory, DryRun bool
	}
	// UnsetManaged is UNSET MANAGED.
	UnsetManaged struct {
		Pos
		TruncateUniformHistory, DryRun bool
	}
	// AddColumns is ADD COLUMNS.
	AddColumns struct {
		Pos
		Columns []NewColumn
	}
	// RenameColumn is RENAME COLUMN.
	RenameColumn struct {
		Pos
		Column Name
		To     string
	}
	// DropColumns is DROP COLUMNS.
	DropColumns struct {
		Pos
		Columns  []Name
		IfExists bool
	}
	// AlterColumn is ALTER COLUMN or COMMENT ON COLUMN. It makes one change.
	AlterColumn struct {
		Pos
		Placement
		Column      Name
		Comment     *string
		Nullable    *bool
		Type        *types.Type
		Default     *SourceExpr
		DropDefault bool
	}
	// AddConstraint is ADD CONSTRAINT.
	AddConstraint struct{ Constraint }
	// DropConstraint is DROP CONSTRAINT, or with no name DROP PRIMARY KEY.
	DropConstraint struct {
		Pos
		Name     string
		IfExists bool
	}
	// DropFeature is DROP FEATURE.
	DropFeature struct {
		Pos
		Feature         string
		TruncateHistory bool
	}
	// SetClustering is CLUSTER BY.
	SetClustering struct {
		Pos
		Clustering
	}
	// SetQuery is ALTER VIEW ... AS.
	SetQuery struct {
		Pos
		Query *Query
		Text  string
	}
)

// Placement is FIRST or AFTER a column. The zero value is neither.
type Placement struct {
	First bool
	After string
}

// NewColumn is a column to add, within the struct at Parent if that is not empty.
type NewColumn struct {
	ColumnDef
	Placement
	Parent []string
}

// Statements that change a table's rows or files.
type (
	// Insert is INSERT INTO or INSERT OVERWRITE.
	Insert struct {
		Pos
		Table Name
		// Alias is what ReplaceOn calls the table.
		Alias                              string
		Overwrite, ByName, SchemaEvolution bool
		Partition                          []Assignment
		Columns                            []string
		// At most one of these is set. They replace the rows that meet a condition, that match
		// a new row by one, or that equal a new row in some columns.
		ReplaceWhere, ReplaceOn *SourceExpr
		ReplaceUsing            []string
		// QueryAlias is what ReplaceOn calls the query.
		QueryAlias string
		Query      *Query
	}
	// Update is UPDATE.
	Update struct {
		Pos
		Table *Table
		Set   []Assignment
		Where *SourceExpr
	}
	// Delete is DELETE FROM.
	Delete struct {
		Pos
		Table *Table
		Where *SourceExpr
	}
	// Merge is MERGE INTO. A WITH before it is moved into its source.
	Merge struct {
		Pos
		SchemaEvolution                         bool
		Target                                  *Table
		Source                                  Relation
		On                                      *SourceExpr
		Matched, NotMatched, NotMatchedBySource []MergeClause
	}
	// Truncate is TRUNCATE TABLE.
	Truncate struct {
		Pos
		Table     Name
		Partition []Assignment
	}
	// Restore is RESTORE TABLE.
	Restore struct {
		Pos
		Table Name
		AsOf  *AsOf
	}
	// Vacuum is VACUUM.
	Vacuum struct {
		Pos
		Table        Name
		Retain       *time.Duration
		Lite, DryRun bool
	}
	// Fsck is FSCK REPAIR TABLE.
	Fsck struct {
		Pos
		Table  Name
		DryRun bool
	}
	// Repair is [MSCK] REPAIR TABLE. ADD, DROP and SYNC PARTITIONS are all alike, as
	// no partitions are recorded.
	Repair struct {
		Pos
		Table        Name
		SyncMetadata bool
	}
	// ConvertToDelta is CONVERT TO DELTA.
	ConvertToDelta struct {
		Pos
		Table         Name
		NoStatistics  bool
		PartitionedBy []types.Field
	}
)

// MergeClause is a WHEN clause, whose action is UPDATE, DELETE or INSERT. Star is
// UPDATE SET * or INSERT *; otherwise Set pairs columns with their values.
type MergeClause struct {
	Pos
	Condition *SourceExpr
	Action    string
	Star      bool
	// Except are the columns that Star leaves out.
	Except []string
	Set    []Assignment
}

// Listing is what SHOW lists, as SQL spells it.
type Listing string

// The listings.
const (
	ShowCatalogs      Listing = "CATALOGS"
	ShowSchemas       Listing = "SCHEMAS"
	ShowTables        Listing = "TABLES"
	ShowDroppedTables Listing = "TABLES DROPPED"
	ShowViews         Listing = "VIEWS"
	ShowLocations     Listing = "EXTERNAL LOCATIONS"
	ShowColumns       Listing = "COLUMNS"
	ShowProperties    Listing = "TBLPROPERTIES"
	ShowPartitions    Listing = "PARTITIONS"
	ShowCreateTable   Listing = "CREATE TABLE"
	ShowTableExtended Listing = "TABLE EXTENDED"
	ShowCurrentSchema Listing = "CURRENT"
)

// Statements that read the catalog or set the session.
type (
	// Use is USE. A bare USE has the object SCHEMA.
	Use struct {
		Pos
		Object Object
		Name   Name
	}
	// Show is SHOW. In is the parent or table that is listed, and may have no parts.
	Show struct {
		Pos
		What      Listing
		In        Name
		Like      *string
		Key       *string // of TBLPROPERTIES
		Partition []Assignment
		Limit     *int64
	}
	// Describe is DESCRIBE of an object, or of a table's column. A view has the
	// object TABLE.
	Describe struct {
		Pos
		Object           Object
		Name             Name
		Column           *Name
		Extended, AsJSON bool
	}
	// DescribeDetail is DESCRIBE DETAIL. A quoted path is read as delta.`path`.
	DescribeDetail struct {
		Pos
		Table Name
	}
	// DescribeHistory is DESCRIBE HISTORY.
	DescribeHistory struct {
		Pos
		Table Name
		Limit *int64
	}
	// Explain is EXPLAIN.
	Explain struct {
		Pos
		Statement Statement
	}
	// DescribeQuery is DESCRIBE QUERY.
	DescribeQuery struct {
		Pos
		Query *Query
	}
)

// IsQuery reports whether a statement is run only for the rows that it returns.
func IsQuery(statement Statement) bool {
	switch statement.(type) {
	case *Query, *Show, *Search, *List, *ShowGrants, *ShowPrincipals, *ShowShareGrants, *Describe, *DescribeQuery, *DescribeDetail, *DescribeHistory, *Explain:
		return true
	}
	return false
}
