package convert_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/features/migration"
	"tarn/internal/formats/delta/deltatest"
	"tarn/internal/formats/delta/vacuum"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/logstore"
	"tarn/internal/ground/storage/logstore/logstoretest"
	"tarn/internal/ground/storage/memory"
)

func (s *hookedStore) Unwrap(context.Context, storage.Location) (storage.Store, error) {
	return s.Store, nil
}

// besideSpark returns a table whose version 1 Spark committed through DynamoDB.
func besideSpark(t *testing.T) (*fixture, logstoretest.Spark) {
	clock := &deltatest.Clock{}
	spark := logstoretest.Spark{T: t, Objects: memory.New(clock.Now), Entries: &logstoretest.Entries{}, Scheme: "s3a"}
	f := newFixture(t, logstore.New(spark.Objects, spark.Entries, ""), clock, storage.Location{Scheme: storage.S3, Bucket: "lake"})
	spark.Root = f.old.Root()
	spark.Commit(1, f.old.File("b"))
	return f, spark
}

func TestAConversionTakesACommitThatOnlyDynamoDBHas(t *testing.T) {
	f, spark := besideSpark(t)
	require.True(t, spark.Claim(2, f.old.File("c")))
	managed := f.set()
	require.Len(t, f.contents(managed), 3)

	spark.Root = managed.Root()
	require.True(t, spark.Claim(managed.Head().Version+1, managed.File("d")))
	f.unset()
	require.Len(t, f.contents(f.old), 4)

	latest, err := spark.Entries.Latest(t.Context(), f.old.Root().String())
	require.NoError(t, err)
	require.Equal(t, f.old.CommitLocation(f.old.Head().Version).Name(), latest[0].FileName)
}

func TestVacuumSparesTheFilesOfACommitThatOnlyDynamoDBHas(t *testing.T) {
	f, spark := besideSpark(t)
	require.True(t, spark.Claim(2, f.old.File("c")))
	f.clock.Skip(30 * day)
	_, deleted, err := f.Optimize.Vacuum(t.Context(), access.Ref{Path: f.old.Root()}, vacuum.Options{}, false)
	require.NoError(t, err)
	require.Empty(t, deleted)
}

func TestAFenceThatWasOnlyClaimedIsLifted(t *testing.T) {
	f, spark := besideSpark(t)
	// This denial stands in for an outage that lasts through all the attempts.
	spark.Entries.AfterClaim = func() error {
		spark.Entries.AfterClaim = nil
		f.store.before(commitIn(2), func() error {
			f.store.before(commitIn(2), outage)
			return outage()
		})
		return storage.ErrUnreachable.New("no reply")
	}
	_, err := f.trySet()
	require.Error(t, err)

	spark.Recover()
	require.NoError(t, f.old.Head().CheckWritable())
	require.EqualValues(t, 3, f.old.Head().Version)
}

func TestATableIsRefusedAtBothEndsWithoutDynamoDB(t *testing.T) {
	f, spark := besideSpark(t)
	configured, unconfigured := f.store.Store, logstore.New(spark.Objects, nil, "")
	requireBlocked := func(conversion migration.Conversion) {
		_, forecast, err := f.Migration.ForecastConversion(t.Context(), conversion)
		require.NoError(t, err)
		require.ErrorIs(t, forecast.Blocker, logstore.ErrNotConfigured)
	}

	f.store.Store = unconfigured
	requireBlocked(migration.Conversion{Ref: f.ref, Direction: metastore.SetManaged, RegisterFrom: f.old.Root()})
	f.requireRefused(logstore.ErrNotConfigured, "S3DynamoDBLogStore")
	f.store.Store = configured
	f.set()

	f.store.Store = unconfigured
	requireBlocked(migration.Conversion{Ref: f.ref, Direction: metastore.UnsetManaged})
	require.ErrorIs(t, f.tryUnset(), logstore.ErrNotConfigured)
	f.store.Store = configured
	f.unset()
}

// unawareOfSpark returns a table that Spark has not written, so that nothing shows Tarn that it needs DynamoDB.
func unawareOfSpark(t *testing.T) (*fixture, logstoretest.Spark) {
	clock := &deltatest.Clock{}
	spark := logstoretest.Spark{T: t, Objects: memory.New(clock.Now), Entries: &logstoretest.Entries{}, Scheme: "s3a"}
	f := newFixture(t, logstore.New(spark.Objects, nil, ""), clock, storage.Location{Scheme: storage.S3, Bucket: "lake"})
	spark.Root = f.old.Root()
	return f, spark
}

func TestACommitThatDynamoDBTookOnAnUnclaimedFenceIsCarried(t *testing.T) {
	t.Run("the only one", func(t *testing.T) {
		f, spark := unawareOfSpark(t)
		managed := f.set()
		require.True(t, spark.ClaimLate(1, f.old.File("late")))
		require.Equal(t, []string{"a", "late"}, f.read())
		f.maintain()
		require.Equal(t, 1, timesLateAdded(t, managed))
	})
	t.Run("the winner of two", func(t *testing.T) {
		f, spark := unawareOfSpark(t)
		managed := f.set()
		require.True(t, spark.ClaimLate(1, f.old.File("late")))
		require.False(t, spark.ClaimLate(1, f.old.File("refused")))
		_, err := f.Cleaner.Maintain(t.Context(), false)
		require.ErrorIs(t, err, logstore.ErrNotConfigured)

		f.store.Store = logstore.New(spark.Objects, spark.Entries, "")
		f.maintain()
		f.maintain()
		require.Equal(t, []string{"a", "late"}, f.contents(managed))
	})
}

func TestACommitThatDynamoDBTookOnAnUnclaimedCommitOfTarnsIsCarried(t *testing.T) {
	t.Run("a write", func(t *testing.T) {
		f, spark := unawareOfSpark(t)
		require.NoError(t, f.Tables.Register(t.Context(), f.ref.Name, f.old.Root()))
		f.write("own", true)
		require.True(t, spark.ClaimLate(1, f.old.File("late")))
		f.maintain()
		f.maintain()
		require.Equal(t, []string{"a", "late", "own"}, f.contents(f.old))
		require.Equal(t, 1, timesLateAdded(t, f.old))
	})
	t.Run("a write, and Spark goes on", func(t *testing.T) {
		f, spark := unawareOfSpark(t)
		require.NoError(t, f.Tables.Register(t.Context(), f.ref.Name, f.old.Root()))
		f.write("own", true)
		require.True(t, spark.ClaimLate(1, blindAppend+"\n"+f.old.File("late")))
		spark.Commit(2, blindAppend+"\n"+f.old.File("next"))
		_, err := f.Cleaner.Maintain(t.Context(), false)
		require.ErrorIs(t, err, logstore.ErrNotConfigured)

		f.store.Store = logstore.New(spark.Objects, spark.Entries, "")
		require.Equal(t, []string{"a", "late", "next", "own"}, f.read())
	})
	t.Run("a fence that was lifted", func(t *testing.T) {
		f, spark := unawareOfSpark(t)
		f.store.before(deltatest.LogKey(2, "json"), outage)
		_, err := f.trySet()
		require.ErrorIs(t, err, storage.ErrDenied)
		require.True(t, spark.ClaimLate(1, f.old.File("late")))
		f.maintain()
		require.Equal(t, []string{"a", "late"}, f.contents(f.old))
	})
}

func TestACommitThatLostItsClaimToAWriteIsNotCarried(t *testing.T) {
	f, spark := besideSpark(t)
	require.NoError(t, f.Tables.Register(t.Context(), f.ref.Name, f.old.Root()))
	f.write("own", true)
	require.False(t, spark.ClaimLate(2, f.old.File("refused")))
	f.store.Store = logstore.New(spark.Objects, nil, "")
	f.maintain()
	require.Equal(t, []string{"a", "b", "own"}, f.contents(f.old))
}

func TestACommitOnTheFenceIsCarriedIfDynamoDBCameIntoUseDuringTheCopy(t *testing.T) {
	f, spark := unawareOfSpark(t)
	f.store.before("/a", do(func() {
		f.clock.Skip(time.Second)
		spark.Commit(1, f.old.File("b"))
	}))
	managed := f.set()
	require.True(t, spark.ClaimLate(2, f.old.File("late")))
	f.maintain()
	require.Equal(t, []string{"a", "b", "late"}, f.contents(managed))
}

func TestACommitThatLostItsClaimToTheFenceIsNotCarried(t *testing.T) {
	f, spark := besideSpark(t)
	f.clock.Skip(time.Second)
	managed := f.set()
	require.False(t, spark.ClaimLate(2, f.old.File("refused")))
	f.maintain()
	f.store.Store = logstore.New(spark.Objects, nil, "")
	f.maintain()
	require.Equal(t, []string{"a", "b"}, f.contents(managed))
}
