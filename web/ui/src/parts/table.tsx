import type { ComponentChildren, JSX } from "preact";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  // A wide column takes the room that is left, and a minor one is left out on a phone.
  kind?: "number" | "wide" | "minor" | "minor number" | "buttons";
}

export function Table<Row>(props: {
  label: string;
  rows: Row[];
  keyOf: (row: Row) => string;
  columns: (Column<Row> | false)[];
}): JSX.Element {
  const columns = props.columns.filter((column) => column !== false);
  return (
    <div class="table" tabIndex={0} role="group" aria-label={props.label}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} scope="col" class={column.kind}>
                <span>{column.title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.rows.map((row) => (
            <tr key={props.keyOf(row)}>
              {columns.map((column) => (
                <td key={column.title} class={column.kind}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
