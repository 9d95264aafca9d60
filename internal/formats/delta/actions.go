// Package delta reads and writes the Delta Lake transaction log. It knows no
// catalog.
package delta

import (
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-json"
)

// Action is one line of a commit or one row of a checkpoint. One field is set,
// or none if the action is unknown.
type Action struct {
	CommitInfo *CommitInfo     `json:"commitInfo,omitempty"`
	Protocol   *Protocol       `json:"protocol,omitempty"`
	Metadata   *Metadata       `json:"metaData,omitempty"`
	Add        *Add            `json:"add,omitempty"`
	Remove     *Remove         `json:"remove,omitempty"`
	Change     *ChangeFile     `json:"cdc,omitempty"`
	Txn        *Txn            `json:"txn,omitempty"`
	Domain     *DomainMetadata `json:"domainMetadata,omitempty"`
	Sidecar    *Sidecar        `json:"sidecar,omitempty"`
}

// Redefines reports whether a changes the table's definition.
func (a Action) Redefines() bool {
	return a.Protocol != nil || a.Metadata != nil || a.Domain != nil && a.Domain.Domain == "delta.clustering"
}

// ChangesRows reports whether a adds or removes rows, and does not only move them between files.
func (a Action) ChangesRows() bool {
	return a.Add != nil && a.Add.DataChange || a.Remove != nil && a.Remove.DataChange
}

// PartitionValues holds a file's partition values by physical column name, as
// its writer spelled them. Nil and "" both mean null.
type PartitionValues map[string]*string

// Add puts a data file in the table.
type Add struct {
	Path                    string            `json:"path"`
	PartitionValues         PartitionValues   `json:"partitionValues"`
	Size                    int64             `json:"size"`
	ModificationTime        int64             `json:"modificationTime"`
	DataChange              bool              `json:"dataChange"`
	Stats                   string            `json:"stats,omitempty"`
	Tags                    map[string]string `json:"tags,omitempty"`
	DeletionVector          *DeletionVector   `json:"deletionVector,omitempty"`
	BaseRowID               *int64            `json:"baseRowId,omitempty"`
	DefaultRowCommitVersion *int64            `json:"defaultRowCommitVersion,omitempty"`
	ClusteringProvider      string            `json:"clusteringProvider,omitempty"`
}

// Remove takes a data file out of the table, and stays as its tombstone.
type Remove struct {
	Path                    string          `json:"path"`
	DeletionTimestamp       int64           `json:"deletionTimestamp"`
	DataChange              bool            `json:"dataChange"`
	ExtendedFileMetadata    bool            `json:"extendedFileMetadata"`
	PartitionValues         PartitionValues `json:"partitionValues"`
	Size                    *int64          `json:"size,omitempty"`
	DeletionVector          *DeletionVector `json:"deletionVector,omitempty"`
	BaseRowID               *int64          `json:"baseRowId,omitempty"`
	DefaultRowCommitVersion *int64          `json:"defaultRowCommitVersion,omitempty"`
}

// ChangeFile holds rows of the change data feed.
type ChangeFile struct {
	Path            string          `json:"path"`
	PartitionValues PartitionValues `json:"partitionValues"`
	Size            int64           `json:"size"`
	DataChange      bool            `json:"dataChange"`
}

// Txn records how far an application has written.
type Txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitempty"`
}

// DomainMetadata holds the state of a table feature or an application.
type DomainMetadata struct {
	Domain        string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

// Sidecar names a file that holds part of a V2 checkpoint.
type Sidecar struct {
	Path string `json:"path"`
	Size int64  `json:"sizeInBytes"`
}

// CommitInfo says who made a commit and how.
type CommitInfo struct {
	InCommitTimestamp   int64           `json:"inCommitTimestamp,omitempty"`
	Timestamp           int64           `json:"timestamp,omitempty"`
	UserID              string          `json:"userId,omitempty"`
	UserName            string          `json:"userName,omitempty"`
	Operation           string          `json:"operation,omitempty"`
	OperationParameters map[string]Text `json:"operationParameters"`
	Job                 map[string]Text `json:"job,omitempty"`
	Notebook            map[string]Text `json:"notebook,omitempty"`
	ClusterID           string          `json:"clusterId,omitempty"`
	ReadVersion         *int64          `json:"readVersion,omitempty"`
	IsolationLevel      string          `json:"isolationLevel,omitempty"`
	IsBlindAppend       *bool           `json:"isBlindAppend,omitempty"`
	OperationMetrics    map[string]Text `json:"operationMetrics,omitempty"`
	UserMetadata        Text            `json:"userMetadata,omitempty"`
	Tags                map[string]Text `json:"tags,omitempty"`
	EngineInfo          string          `json:"engineInfo,omitempty"`
	TxnID               string          `json:"txnId,omitempty"`
	// ClientVersion is how deltalake named itself before it wrote EngineInfo.
	ClientVersion string `json:"clientVersion,omitempty"`
}

// UnmarshalJSON keeps the fields that have their usual types. The protocol lets
// a commitInfo hold any JSON, so the others are no error.
func (c *CommitInfo) UnmarshalJSON(data []byte) error {
	type plain CommitInfo
	return decodeLoosely(data, (*plain)(c))
}

// IsSpark reports whether Spark made the commit.
func (c CommitInfo) IsSpark() bool {
	return strings.HasPrefix(c.EngineInfo, "Apache-Spark/") || strings.HasPrefix(c.EngineInfo, "Databricks-Runtime/")
}

// InfoOf returns the commitInfo among the actions of a commit, or the zero value.
func InfoOf(commit []Action) CommitInfo {
	for _, action := range commit {
		if action.CommitInfo != nil {
			return *action.CommitInfo
		}
	}
	return CommitInfo{}
}

// Text is a JSON string, or the JSON of any other value.
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = Text(data)
	return nil
}

// Number returns n as an operation parameter or metric.
func Number[N ~int | ~int64](n N) Text { return Text(strconv.FormatInt(int64(n), 10)) }

// Removal returns the action that removes a. It repeats the path exactly, as
// engines match the two as strings.
func (a Add) Removal(at time.Time, dataChange bool) Remove {
	return Remove{
		Path:                    a.Path,
		DeletionTimestamp:       at.UnixMilli(),
		DataChange:              dataChange,
		ExtendedFileMetadata:    true,
		PartitionValues:         a.PartitionValues,
		Size:                    &a.Size,
		DeletionVector:          a.DeletionVector,
		BaseRowID:               a.BaseRowID,
		DefaultRowCommitVersion: a.DefaultRowCommitVersion,
	}
}

// NumRecords returns the rows in the file, deleted ones included, if its
// statistics say.
func (a Add) NumRecords() (n int64, ok bool) {
	var stats struct {
		NumRecords *int64 `json:"numRecords"`
	}
	if json.Unmarshal([]byte(a.Stats), &stats) != nil || stats.NumRecords == nil {
		return 0, false
	}
	return *stats.NumRecords, true
}

// MarshalJSON writes no values as {}, since readers refuse null.
func (p PartitionValues) MarshalJSON() ([]byte, error) {
	if p == nil {
		return []byte("{}"), nil
	}
	return json.Marshal(map[string]*string(p))
}

const (
	// IngestApplication is in the txn action of each commit that ingests rows with idempotency
	// keys. Its version is the one that the commit was based on, and so names no batch.
	IngestApplication = "tarn-ingest"
	// KeysParameter is the parameter of such a commit's operation that has its keys.
	KeysParameter = "idempotencyKeys"
)

// IdempotencyKeys returns the hashes of each ingested request's key and body, joined by a colon.
func (c CommitInfo) IdempotencyKeys() []string {
	return strings.Fields(string(c.OperationParameters[KeysParameter]))
}
