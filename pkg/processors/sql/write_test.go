package sql

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"millrace/pkg/flow"
	"millrace/pkg/flowtest"
	"millrace/pkg/processor"
	"millrace/pkg/processor/processortest"
	"millrace/pkg/processors/lookup"
	recordprocessors "millrace/pkg/processors/record"
	"millrace/pkg/record"
)

// site is a database of any kind, for the scenarios that must go the same way on all.
type site struct {
	*testing.T
	db           *sql.DB
	pool         props
	serial, blob string // How it spells those types.
	timestamp    string
}

var scenarios = map[string]func(site){
	"records": recordsAreWrittenEveryWay, "values": valuesArriveUnchanged, "bad records": aBadFlowFileFailsWholeAndAlone,
	"json": jsonBecomesOneTransaction, "statements": statementsAreBoundAndFailAlone, "query": queriesAreBoundAndPaged,
	"pages": pagesCoverEveryRowOnce, "list": tablesAreListedOnce, "lookup": rowsAreLookedUp, "attributes": attributesMeanWhatConstantsWould,
}

func sqliteSite(t *testing.T) site {
	pool, _ := newSQLite(t, "PRAGMA user_version = 1")
	db, err := sql.Open("sqlite", strings.TrimPrefix(pool[urlProperty], "jdbc:sqlite:"))
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return site{t, db, pool, "INTEGER PRIMARY KEY", "BLOB", "TIMESTAMP"}
}

func TestOnSQLite(t *testing.T) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) { scenario(sqliteSite(t)) })
	}
}

var (
	text      = processortest.Text
	terminate = processortest.Terminate
)

// open starts a processor with the site's pool, the table t, and JSON for records.
func (s site) open(kind *processor.Type, settings props, options ...processortest.Option) *processortest.Runner {
	s.Helper()
	all := props{}
	for name, value := range (props{"Database Connection Pooling Service": "db", "JDBC Connection Pool": "db", "Table Name": "t", "Record Reader": "in", "Record Writer": "out"}) {
		if kind.Property(name) != nil && (kind != ListTables || name != "Record Writer") {
			all[name] = value
		}
	}
	maps.Copy(all, settings)
	return processortest.New(s.T, kind, all, append(options, processortest.Service("db", ConnectionPool, s.pool),
		processortest.Service("in", recordprocessors.JSONTreeReader, nil), processortest.Service("out", recordprocessors.JSONWriter, nil))...)
}

func (s site) exec(statements ...string) {
	s.Helper()
	for _, statement := range statements {
		_, err := s.db.Exec(statement)
		must(s, err)
	}
}

// want checks the one column of a query's rows, joined by spaces.
func (s site) want(query, want string) {
	s.Helper()
	rows, err := s.db.Query(query)
	must(s, err)
	defer rows.Close()
	var got []string
	for rows.Next() {
		var cell sql.NullString
		must(s, rows.Scan(&cell))
		got = append(got, cell.String)
	}
	if must(s, rows.Err()); strings.Join(got, " ") != want {
		s.Errorf("%s gives %.300q, want %q", query, got, want)
	}
}

func (s site) wantIn(r processortest.Result, attribute, want string) {
	s.Helper()
	if got := r.Attributes[attribute]; !strings.Contains(got, want) {
		s.Errorf("%s is %q, want %q in it", attribute, got, want)
	}
}

func objects(from, to int, format string) string {
	var all []string
	for i := from; i <= to; i++ {
		all = append(all, fmt.Sprintf(format, i))
	}
	return "[" + strings.Join(all, ",") + "]"
}

func recordsAreWrittenEveryWay(s site) {
	s.exec("CREATE TABLE t (id INT PRIMARY KEY, full_name VARCHAR(40), n INT)")
	r := s.open(PutRecord, props{"Statement Type": fromAttribute})
	put := func(verb, records string) {
		s.Helper()
		r.Run(text(records, "statement.type", verb)).One(written)
	}
	put("insert", objects(1, 1500, `{"ID":%d,"fullName":"a","n":1,"extra":0}`))
	put("INSERT", "[]")
	s.want("SELECT count(*) FROM t WHERE full_name = 'a'", "1500")
	put("DELETE", objects(4, 1500, `{"id":%d}`))
	put("UPDATE", `[{"id":1,"full_name":"b'); --"},{"id":2,"n":null}]`)
	put("UPSERT", `[{"id":3,"full_name":"x","n":2},{"id":3,"full_name":"c","n":3},{"id":4,"full_name":"d","n":4}]`)
	put("INSERT_IGNORE", `[{"id":4,"full_name":"x"},{"id":5,"full_name":"e"}]`)
	s.want("SELECT full_name FROM t ORDER BY id", "b'); -- a c d e")
	s.want("SELECT coalesce(n, 0) FROM t ORDER BY id", "1 0 3 4 0")

	s.open(PutRecord, props{"Statement Type": "Use Record Path", "Statement Type Record Path": "/op", "Data Record Path": "/row", "Delete Keys": "id"}).
		Run(text(`[{"op":"d","row":{"id":1,"n":0}},{"op":"c","row":{"id":6,"n":6}},{"op":"u","row":{"id":6,"n":7}}]`)).One(written)
	s.want("SELECT n FROM t WHERE id IN (1, 6)", "7")
	s.open(PutRecord, props{"Statement Type": fromAttribute, "Field Containing SQL": "q", "Allow Multiple SQL Statements": "true"}).
		Run(text(`{"q":"DELETE FROM t; INSERT INTO t (id, full_name) VALUES (9, ';')"}`, "statement.type", "SQL")).One(written)
	s.want("SELECT full_name FROM t", ";")
}

func valuesArriveUnchanged(s site) {
	s.exec("CREATE TABLE t (id BIGINT, price DECIMAL(12,4), at " + s.timestamp + ", day DATE, ok BOOLEAN, data " + s.blob + ", doc TEXT)")
	const row = `{"id":9007199254740993,"price":"12345678.0001","at":"2020-06-10T02:00:00.000001+02:00","day":"2020-06-10","ok":"true","data":"00ff","doc":{"a":"\\?"}}`
	const want = `{"id":9007199254740993,"price":"12345678.0001","at":"2020-06-10 00:00:00.000001","day":"2020-06-10","ok":true,"data":[0,-1],"doc":"{\"a\":\"\\\\?\"}"}`
	s.open(PutRecord, props{"Statement Type": insert, "Binary String Format": "Hexadecimal"}).Run(text(row)).One(written)
	converted := s.open(ConvertJSON, props{"Statement Type": insert}).Run(text(strings.Replace(row, `"00ff"`, "[0,-1]", 1))).One(statements)
	s.open(Put, nil).Run(converted.FlowFile).One(written)
	_, rows := readAvro(s.T, string(s.open(Execute, props{"Compression Format": "DEFLATE"}).Run(text("SELECT * FROM t")).One(success).Content))
	if len(rows) != 2 {
		s.Fatalf("%d rows", len(rows))
	}
	for _, r := range rows { // A query does not know that MySQL's number is a boolean.
		if got := strings.Replace(record.Nested(r).String(), `"ok":1`, `"ok":true`, 1); got != want {
			s.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func aBadFlowFileFailsWholeAndAlone(s site) {
	s.exec("CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, day DATE)")
	r := s.open(PutRecord, props{"Statement Type": "Use statement.type Attribute", "Table Name": "t${suffix}", "Maximum Batch Size": "1"})
	for want, f := range map[string]flowtest.FlowFile{
		"record 2":               text(`[{"id":7,"n":1},{"id":7,"n":2}]`, "statement.type", insert),
		"1.5":                    text(`[{"id":7,"n":1},{"id":8,"n":1.5}]`, "statement.type", insertIgnore),
		"has no field for n":     text(`{"id":7}`, "statement.type", insert),
		"is a key":               text(`{"n":7}`, "statement.type", update),
		"none of the fields":     text(`{"x":7}`, "statement.type", remove),
		"give its format":        text(`{"id":7,"n":1,"day":"01/02/2020"}`, "statement.type", insert),
		"could be a day":         text(`{"id":7,"n":1,"day":20200610}`, "statement.type", insert),
		"is not a name":          text(`{"id":7,"n":1}`, "statement.type", insert, "suffix", " (id) VALUES (1) --"),
		"has no table":           text(`{"id":7,"n":1}`, "statement.type", insert, "suffix", "2"),
		"the statement type is ": text(`{"id":7,"n":1}`),
	} {
		s.exec("DELETE FROM t")
		out := r.Run(text(`{"id":1,"n":1}`, "statement.type", insert), f, text(`{"id":2,"n":1}`, "statement.type", insert))
		s.wantIn(out.One(failure), "putdatabaserecord.error", want)
		s.want("SELECT id FROM t ORDER BY id", "1 2")
	}

	strict := s.open(PutRecord, props{"Statement Type": insert, "Rollback On Failure": "true"})
	out, err := strict.Try(text(`{"id":3,"n":1}`), text(`{"id":1,"n":1}`), text(`{"id":4,"n":1}`))
	if err == nil || out.Len() != 1 || len(strict.Queued()) != 2 {
		s.Fatalf("%v, with %d sent on and %d queued", err, out.Len(), len(strict.Queued()))
	}
	s.exec("DELETE FROM t WHERE id = 1")
	strict.Run().Want(written, `{"id":1,"n":1}`, `{"id":4,"n":1}`)
}

func jsonBecomesOneTransaction(s site) {
	s.exec("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20))")
	convert, put := s.open(ConvertJSON, props{"Statement Type": fromAttribute}), s.open(Put, nil)
	of := func(verb, json string) (files []flowtest.FlowFile) {
		out := convert.Run(text(json, "statement.type", verb, "sql.args.2.value", "stale"))
		out.One(original).WantContent(json)
		for _, f := range out.All(statements) {
			files = append(files, f.FlowFile)
		}
		return files
	}
	files := of(insert, `[{"id":1,"name":"it's"},{"id":2,"name":null},{"id":3}]`)
	if out := put.Run(files[2], files[0]); out.Len() != 0 {
		s.Fatal("part of a transaction went on")
	}
	put.Restart()
	if got := put.Run(files[1]).All(written); len(got) != 3 || got[0].Attributes["fragment.index"] != "0" {
		s.Fatalf("got %v", got)
	}
	if got := put.Run(of(insert, `[{"id":4},{"id":1}]`)...).All(failure); len(got) != 2 {
		s.Fatalf("%d of a transaction of 2 failed", len(got))
	}
	put.Run(append(of(update, `{"id":3,"name":"c"}`), of(remove, `{"id":2,"name":null}`)...)...)
	s.want("SELECT name FROM t ORDER BY id", "it's c")
	if out := convert.Run(text(`[{"id":5},{"id":"five"}]`, "statement.type", insert)); out.Len() != 1 {
		s.Errorf("%d FlowFiles came of bad JSON", out.Len())
	}

	lonely := s.open(Put, props{"Transaction Timeout": "10 ms"}).RunFor(time.Minute, files[0])
	s.wantIn(lonely.One(failure), processor.ErrorAttr, "only 1 of the 3")
}

func statementsAreBoundAndFailAlone(s site) {
	const add = "INSERT INTO t (name, day) VALUES (?, ?);"
	args := func(name, day string) flowtest.FlowFile {
		return text(add, "sql.args.1.type", "12", "sql.args.1.value", name, "sql.args.2.type", "91", "sql.args.2.value", day, "sql.args.2.format", "dd.MM.yyyy")
	}
	out := s.open(Put, props{"Obtain Generated Keys": "true"}).Run(
		text("\uFEFFCREATE TABLE t (id "+s.serial+", name VARCHAR(20), day DATE)"), args(`a'\?`, "10.06.2020"), text(add), args("x", "soon"), args("b", "11.06.2020"))
	if len(out.All(written)) != 3 || len(out.All(failure)) != 2 {
		s.Fatalf("written %v, failed %v", out.All(written), out.All(failure))
	}
	s.want("SELECT name FROM t WHERE day = '2020-06-10' AND id = "+out.All(written)[1].Attributes["sql.generated.key"], `a'\?`)
	s.open(Put, props{"SQL Statement": "UPDATE t SET name = '${name}' WHERE name = 'b'"}).Run(text("", "name", `c\' --`)).One(written)
	s.want("SELECT name FROM t ORDER BY id", `a'\? c\' --`)
}

func queriesAreBoundAndPaged(s site) {
	s.exec("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1), (2), (3), (4), (5)")
	r := s.open(ExecuteRecord, props{"SQL Query": "SELECT id FROM t WHERE id > ? ORDER BY id", "Max Rows Per Flow File": "${rows}", "sql.args.1.type": "4"})
	pages := r.Run(text("", "rows", "2", "sql.args.1.value", "1")).Want(success, `[{"id":2},{"id":3}]`, `[{"id":4},{"id":5}]`)
	pages.All(success)[1].WantAttr("fragment.index", "1").WantAttr("fragment.count", "2").WantAttr("executesql.row.count", "2").WantAttr("rows", "2")
	r.Run(text("", "rows", "2", "sql.args.1.value", "5")).One(success).WantContent("[]").WantAttr("executesql.row.count", "0")
	s.wantIn(r.Run(text("in", "rows", "2", "sql.args.1.value", "x")).One(failure).WantContent("in"), "executesql.error.message", "sql.args.1")

	undone := s.open(ExecuteRecord, props{"SQL Pre-Query": "DELETE FROM t WHERE id = 1; DELETE FROM t WHERE id = 2", "SQL Post-Query": "DELETE FROM nowhere", "Set Auto Commit": "false"})
	if out := undone.Run(text("SELECT id FROM t")); out.Len() != 1 || len(out.All(failure)) != 1 {
		s.Errorf("a failed post-query let %d FlowFiles out", out.Len())
	}
	s.open(Execute, props{"Content Output Strategy": "ORIGINAL"}).Run(text("DELETE FROM t WHERE id > 3")).One(success).WantContent("DELETE FROM t WHERE id > 3")
	if _, rows := readAvro(s.T, string(s.open(Execute, nil).Run(text("DELETE FROM t WHERE id > 3")).One(success).Content)); len(rows) != 0 {
		s.Errorf("a statement gave %d rows", len(rows))
	}
	s.open(ExecuteRecord, props{"SQL Query": "SELECT id FROM t ORDER BY id", "esql-max-rows": "1", "esql-output-batch-size": "2"}, processortest.AsSource()).
		Run().Want(success, `[{"id":1}]`, `[{"id":2}]`, `[{"id":3}]`)
}

// fetch runs generated queries, and returns the digits in each result.
func (s site) fetch(out processortest.Output) string {
	s.Helper()
	r := s.open(ExecuteRecord, nil)
	var pages []string
	for _, q := range out.All(queries) {
		ids := strings.FieldsFunc(string(r.Run(q.FlowFile).One(success).Content), func(r rune) bool { return r < '0' || r > '9' })
		slices.Sort(ids)
		pages = append(pages, strings.Join(ids, ""))
	}
	return strings.Join(pages, " ")
}

func pagesCoverEveryRowOnce(s site) {
	s.exec("CREATE TABLE t (id INT PRIMARY KEY, at "+s.timestamp+" NULL)", `INSERT INTO t VALUES (1, '2020-01-01 00:00:01'), (2, '2020-01-01 00:00:02'),
		(3, '2020-01-01 00:00:02'), (4, '2020-01-01 00:00:03'), (5, NULL)`)
	common := props{"Columns to Return": "id", "Partition Size": "2", "Late Row Window": "0 sec"}
	with := func(more props) props { maps.Insert(more, maps.All(common)); return more }
	check := func(out processortest.Output, want string) {
		s.Helper()
		if got := s.fetch(out); got != want {
			s.Errorf("the pages hold %q, want %q", got, want)
		}
	}
	r := s.open(GenerateFetch, with(props{"Maximum-value Columns": "at"}), processortest.AsSource())
	check(r.Run(), "123 4 5")
	r.Restart()
	check(r.Run(), "")
	s.exec("INSERT INTO t VALUES (7, '2020-01-01 00:00:04')")
	check(r.Run(), "7")

	whole := s.open(GenerateFetch, with(props{"Table Name": "${table}", "Additional WHERE clause": "id <> ${skip}"})).Run(text("", "table", "t", "skip", "7"))
	s.exec("DELETE FROM t WHERE id = 1") // With OFFSET, that would push row 3 out of its page.
	check(whole, "2 34 5")
	check(s.open(GenerateFetch, with(props{"Custom ORDER BY Column": "id DESC"})).Run(text("")), "57 34 2")
	check(s.open(GenerateFetch, with(props{"Maximum-value Columns": "id", "initial.maxvalue.id": "4"})).Run(text("")), "57")
	s.open(GenerateFetch, with(props{"Table Name": "nowhere"})).Run(text("")).One(failure)
}

func tablesAreListedOnce(s site) {
	s.exec("CREATE TABLE listed (id INT)", "INSERT INTO listed VALUES (1)", "CREATE VIEW listed_view AS SELECT * FROM listed", "CREATE TABLE other (id INT)")
	r := s.open(ListTables, props{"Table Name Pattern": "listed%", "Include Count": "true"})
	f := r.Run().One(listed).WantAttr("db.table.name", "listed").WantAttr("db.table.type", "TABLE").WantAttr("db.table.count", "1")
	s.open(ExecuteRecord, props{"SQL Query": "SELECT id FROM ${db.table.fullname}"}).Run(f.FlowFile).Want(success, `[{"id":1}]`)
	r.Restart()
	r.Run().Want(listed)
	views := s.open(ListTables, props{"Table Name Pattern": "listed%", "Table Types": "view", "Record Writer": "out"}).Run().One(listed).WantAttr("record.count", "1")
	if !strings.Contains(string(views.Content), `"tableName":"listed_view"`) {
		s.Errorf("the listing is %s", views.Content)
	}
}

func rowsAreLookedUp(s site) {
	s.exec("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20))", "INSERT INTO t VALUES (0, 'zero'), (1, 'one')")
	r := s.open(lookup.LookupRecord, props{"Lookup Service": "rows", "key": "/k", "Result RecordPath": "/row"}, processortest.Service("rows", RecordLookup,
		props{"Database Connection Pooling Service": "db", "Table Name": "t", "Lookup Key Column": "ID", "Lookup Value Columns": "name", "Cache Size": "1"}))
	name := func(key string) string {
		content := string(r.Run(text(`{"k":` + strconv.Quote(key) + `}`)).One(success).Content)
		_, found, _ := strings.Cut(content, `"name":"`)
		return strings.TrimRight(found, `"}]`)
	}
	first := name("1")
	s.exec("UPDATE t SET name = 'uno' WHERE id = 1")
	if got := []string{first, name("1"), name("word"), name("2"), name("0"), name("1")}; strings.Join(got, ",") != "one,one,,,zero,uno" {
		s.Errorf("found %q", got)
	}
}

func TestAFutureTimeDoesNotMoveTheCursor(t *testing.T) {
	s := sqliteSite(t)
	s.exec("CREATE TABLE t (id INT, at TIMESTAMP)", "INSERT INTO t VALUES (1, '2020-01-01 00:00:00'), (2, '2920-01-01 00:00:00')")
	r := s.open(GenerateFetch, props{"Columns to Return": "id", "Maximum-value Columns": "at", "Late Row Window": "0 sec"}, processortest.AsSource())
	if got := s.fetch(r.Run()); got != "1" || r.State()["t@!@at"] != "2020-01-01 00:00:00" {
		t.Errorf("fetched %q, with the state %v", got, r.State())
	}
}

func TestAnOutageIsRoutedOnlyWhereTheFlowHasARoute(t *testing.T) {
	s := site{T: t, pool: props{urlProperty: "jdbc:sqlite:" + t.TempDir() + "/absent/test.db"}}
	for kind, c := range map[*processor.Type]struct {
		settings props
		route    processor.Relationship
	}{
		Put: {props{"SQL Statement": "DELETE FROM t"}, retry}, PutRecord: {props{"Statement Type": insert}, retry},
		Execute: {props{"SQL Query": "SELECT 1"}, failure}, ConvertJSON: {props{"Statement Type": insert}, failure}, GenerateFetch: {nil, failure},
	} {
		r := s.open(kind, c.settings, terminate(c.route.Name))
		out, err := r.Try(text(`{"id":1}`), text(`{"id":2}`))
		if queued := r.Queued(); !processor.IsOutage(err) || out.Len() != 0 || len(queued) != 2 || string(queued[0].Content) != `{"id":1}` {
			t.Errorf("%s: %v, with %v queued", kind.ShortName(), err, queued)
		}
		if f := s.open(kind, c.settings).Run(text(`{"id":1}`)).One(c.route); !f.Penalized {
			t.Errorf("%s did not penalize it", kind.ShortName())
		}
	}
}

func TestAPasswordInTheURLIsHidden(t *testing.T) {
	s := site{T: t, pool: props{urlProperty: "jdbc:postgresql://127.0.0.1/shop?password=hunter%232&user=me"}}
	if got := s.open(Put, nil).Engine().Redact("hunter%232 is hunter#2"); strings.Contains(got, "hunter") {
		t.Errorf("a message would be %q", got)
	}
	for _, url := range []string{"jdbc:mysql://me:hunter2@db/shop", "jdbc:mysql://db/shop?password=x&hunter2", "jdbc:postgresql://db/shop;password=hunter2"} {
		settings, options := setUp(QueryTable, props{urlProperty: url}, nil, nil)
		if got := processortest.Problems(t, QueryTable, settings, options...); strings.Contains(got, "hunter2") {
			t.Errorf("the problem is %q", got)
		}
	}
}

func TestFieldsFindTheirColumns(t *testing.T) {
	s := sqliteSite(t)
	s.exec(`CREATE TABLE "my t" (a_b TEXT, ab TEXT, "unit price" TEXT)`)
	put := func(settings props, json string) processortest.Output {
		maps.Copy(settings, props{"Statement Type": insert, "Table Name": "my t", "Quote Table Identifiers": "true", "Unmatched Field Behavior": "Fail on Unmatched Fields"})
		return s.open(PutRecord, settings).Run(text(json))
	}
	put(props{"Column Name Translation Strategy": "REMOVE_ALL_SPECIAL_CHAR"}, `{"AB":"1","a-b":"2","Unit_Price":"3"}`).One(written)
	put(props{"Column Name Translation Strategy": "PATTERN", "Column Name Translation Pattern": "^x_"}, `{"x_ab":"4"}`).One(written)
	s.wantIn(put(props{}, `{"a__b":"5"}`).One(failure), processor.ErrorAttr, "not clear")
	s.wantIn(put(props{"Translate Field Names": "false"}, `{"ab":"6","a__b":"6"}`).One(failure), processor.ErrorAttr, "no column for")
	s.want(`SELECT concat(ab, a_b, "unit price") FROM "my t"`, "123 4")
}

func TestATransactionThatCannotFitItsConnectionFails(t *testing.T) {
	rig, err := flowtest.Setup{
		Catalog:   processor.NewCatalog(Types...),
		Processor: flowtest.Component{Type: Put.Name, Properties: props{"JDBC Connection Pool": "db"}},
		Services:  map[string]flowtest.Component{"db": {Type: ConnectionPool.Name, Properties: sqliteSite(t).pool}},
		Edit: func(f *flow.Flow) {
			f.Root.Connections = []*flow.Connection{{Component: flow.Component{ID: "narrow", Name: "narrow"}, From: "start", To: flowtest.ProcessorID, MaxCount: new(int64(2))}}
		},
	}.Start()
	must(t, err)
	defer rig.Close()
	for range 2 {
		_, err := rig.Engine.Enqueue(t.Context(), "narrow", props{"fragment.identifier": "a", "fragment.count": "3"}, strings.NewReader("SELECT 1"))
		must(t, err)
	}
	must(t, rig.Run(t.Context(), time.Minute))
	out, err := rig.Collect(t.Context())
	if must(t, err); len(out["failure"]) != 2 || !strings.Contains(out["failure"][0].Attributes[processor.ErrorAttr], "narrow is full") {
		t.Errorf("got %v", out)
	}
}
