package evolve

import "tarn/internal/ground/fault"

// Refused changes to columns.
var (
	ErrColumnNotFound     = fault.Class{Name: "FIELD_NOT_FOUND", State: "42704"}
	ErrColumnExists       = fault.Class{Name: "COLUMN_ALREADY_EXISTS", State: "42711"}
	ErrColumnName         = fault.Class{Name: "DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES", State: "42K05"}
	ErrColumnType         = fault.Class{Name: "DELTA_UNSUPPORTED_DATA_TYPES", State: "0AKDC"}
	ErrNoDataColumns      = fault.Class{Name: "DELTA_EMPTY_DATA", State: "428GU"}
	ErrRenameNeedsMapping = fault.Class{Name: "DELTA_UNSUPPORTED_RENAME_COLUMN", State: "0AKDC"}
	ErrDropNeedsMapping   = fault.Class{Name: "DELTA_UNSUPPORTED_DROP_COLUMN", State: "0AKDC"}
	ErrDropPartition      = fault.Class{Name: "DELTA_UNSUPPORTED_DROP_PARTITION_COLUMN", State: "0AKDC"}
	ErrDropClustering     = fault.Class{Name: "DELTA_UNSUPPORTED_DROP_CLUSTERING_COLUMN", State: "0AKDC"}
	ErrTypeChange         = fault.Class{Name: "DELTA_UNSUPPORTED_ALTER_TABLE_CHANGE_COL_OP", State: "0AKDC"}
	ErrPartitionType      = fault.Class{Name: "DELTA_INVALID_PARTITION_COLUMN_TYPE", State: "42996"}
	ErrClustering         = fault.Class{Name: "DELTA_CLUSTER_BY_INVALID", State: "42613"}
	ErrDefaultsNotEnabled = fault.Class{Name: "WRONG_COLUMN_DEFAULTS_FOR_DELTA_FEATURE_NOT_ENABLED", State: "0AKDE"}
	ErrChangeFeedColumns  = fault.Class{Name: "DELTA_TABLE_ALREADY_CONTAINS_CDC_COLUMNS", State: "42711"}
)

// Refused changes to properties, constraints and features.
var (
	ErrUnknownProperty     = fault.Class{Name: "DELTA_UNKNOWN_CONFIGURATION", State: "F0000"}
	ErrReservedProperty    = fault.Class{Name: "DELTA_CANNOT_MODIFY_TABLE_PROPERTY", State: "42939"}
	ErrMappingChange       = fault.Class{Name: "DELTA_UNSUPPORTED_COLUMN_MAPPING_MODE_CHANGE", State: "0AKDC"}
	ErrConstraintExists    = fault.Class{Name: "DELTA_CONSTRAINT_ALREADY_EXISTS", State: "42710"}
	ErrConstraintNotFound  = fault.Class{Name: "DELTA_CONSTRAINT_DOES_NOT_EXIST", State: "42704"}
	ErrUnknownFeature      = fault.Class{Name: "DELTA_UNSUPPORTED_FEATURES_IN_CONFIG", State: "56038"}
	ErrFeatureNotPresent   = fault.Class{Name: "DELTA_FEATURE_DROP_FEATURE_NOT_PRESENT", State: "55000"}
	ErrFeatureNotRemovable = fault.Class{Name: "DELTA_FEATURE_DROP_NONREMOVABLE_FEATURE", State: "0AKDC"}
	ErrIdentityPartition   = fault.Class{Name: "DELTA_IDENTITY_COLUMNS_PARTITION_NOT_SUPPORTED", State: "42601"}
	ErrDependentFeature    = fault.Class{Name: "DELTA_FEATURE_DROP_DEPENDENT_FEATURE", State: "55000"}
	ErrFeatureInUse        = fault.Class{Name: "DELTA_CANNOT_DROP_CHECK_CONSTRAINT_FEATURE", State: "0AKDE"}
)

// ErrFileCollision reports files of two tables that have one name and differ.
var ErrFileCollision = fault.Class{Name: "DELTA_CLONE_FILE_COLLISION", State: "42K04"}
