package sqlstore

import (
	"database/sql"
	"strconv"
)

// ScanRecords reads the current result set, whose columns are id, value and expires.
func ScanRecords(rows *sql.Rows) ([]Record, error) {
	var records []Record
	var r Record
	columns := []any{&r.ID, &r.Value, &r.Expires}
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, rows.Err()
}

// ScanIDs reads and closes the result of a query for one column of IDs.
func ScanIDs(rows *sql.Rows, err error) ([]int64, error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var ids []int64
	for rows.Next() {
		var id int64
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, rows.Err()
}

// Join writes the IDs in decimal with separator between them.
func Join(ids []int64, separator string) string {
	text := make([]byte, 0, len(ids)*(20+len(separator)))
	for i, id := range ids {
		if i > 0 {
			text = append(text, separator...)
		}
		text = strconv.AppendInt(text, id, 10)
	}
	return string(text)
}
