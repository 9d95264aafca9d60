package catalog_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/core/access"
	"tarn/internal/core/catalog"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/metastore"
)

func setTag(key, value string) catalog.Change {
	return catalog.Change{Tags: catalog.Edits{Set: map[string]string{key: value}}}
}

func (f *fixture) tags(seenBy *catalog.Service, table metastore.Table) []metastore.Tag {
	tags, err := seenBy.Tags(f.Context(), []string{table.ID})
	require.NoError(f, err)
	return tags[table.ID]
}

func TestATagsLimitsAreInCharacters(t *testing.T) {
	f := newFixture(t)
	f.addTable(orders, "orders")
	longestKey, longestValue := strings.Repeat("é", 255), strings.Repeat("é", 1000)
	require.NoError(t, f.admin.AlterEntry(t.Context(), orders, setTag(longestKey, longestValue)))

	for _, change := range []catalog.Change{setTag("", "value"), setTag(longestKey+"x", ""), setTag("key", longestValue+"x")} {
		require.ErrorIs(t, f.admin.AlterEntry(t.Context(), orders, change), fault.ErrInvalid)
	}
}

func TestAnObjectHasAtMostFiftyTags(t *testing.T) {
	f := newFixture(t)
	table := f.addTable(orders, "orders")
	fifty := map[string]string{}
	for i := range 50 {
		fifty[strconv.Itoa(i)] = ""
	}
	require.NoError(t, f.admin.AlterEntry(t.Context(), orders, catalog.Change{Tags: catalog.Edits{Set: fifty}}))

	another := setTag("another", "")
	require.ErrorIs(t, f.admin.AlterEntry(t.Context(), orders, another), fault.ErrInvalid)
	require.Len(t, f.tags(f.admin, table), 50)

	require.NoError(t, f.admin.AlterEntry(t.Context(), orders, setTag("0", "a new value")))
	another.Tags.Unset = []string{"0"}
	require.NoError(t, f.admin.AlterEntry(t.Context(), orders, another))
}

func TestApplyTagAllowsAChangeToTagsAlone(t *testing.T) {
	f := newFixture(t)
	f.addTable(orders, "orders")
	change := setTag("tier", "gold")
	f.grant(objectName(orders), metastore.Modify)
	require.ErrorIs(t, f.ana.AlterEntry(t.Context(), orders, change), access.ErrDenied)

	f.grant(objectName(orders), metastore.ApplyTag)
	require.NoError(t, f.ana.AlterEntry(t.Context(), orders, change))
	change.Owner = new("ana")
	require.ErrorIs(t, f.ana.AlterEntry(t.Context(), orders, change), access.ErrDenied)
}

func TestTheTagsOfAHiddenTableAreHidden(t *testing.T) {
	f := newFixture(t)
	table := f.addTable(orders, "orders")
	require.NoError(t, f.admin.AlterEntry(t.Context(), orders, setTag("tier", "gold")))
	require.Empty(t, f.tags(f.ana, table))

	f.grant(objectName(orders), metastore.Select)
	require.Equal(t, []metastore.Tag{{SecurableID: table.ID, Name: "tier", Value: "gold"}}, f.tags(f.ana, table))
}
