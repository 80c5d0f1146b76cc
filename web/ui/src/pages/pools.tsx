import type { JSX } from "preact";

import { bytes, compact, count, visible } from "../format";
import { Card, Empty, Heading } from "../parts/basics";
import { Table } from "../parts/table";
import { useSession } from "../session";

export function Pools(): JSX.Element {
  const { pools, resources } = useSession().stats;
  const amount = (name: string, value: number) => (name === "memory" ? bytes : compact)(value);
  return (
    <>
      <Heading title="Pools" lead="Each plugin's workers, and why there are so many" />
      <Card>
        {pools.length === 0 ? (
          <Empty title="No pools" />
        ) : (
          <Table
            label="Pools"
            rows={pools}
            keyOf={(pool) => pool.plugin}
            columns={[
              {
                title: "Plugin",
                kind: "wide",
                cell: (pool) => (
                  <>
                    <b class="line">{visible(pool.plugin)}</b>
                    <span class="wrapped muted">{visible(pool.why)}</span>
                  </>
                ),
              },
              { title: "Running", kind: "number", cell: (pool) => count(pool.running) },
              { title: "Blocked", kind: "number", cell: (pool) => count(pool.blocked) },
              { title: "Idle", kind: "minor number", cell: (pool) => count(pool.idle) },
              { title: "Memory", kind: "minor number", cell: (pool) => bytes(pool.memory) },
            ]}
          />
        )}
      </Card>
      <Card title="Resources that jobs can declare">
        <Table
          label="Resources"
          rows={resources}
          keyOf={(resource) => resource.name}
          columns={[
            { title: "Resource", kind: "wide", cell: (resource) => visible(resource.name) },
            { title: "Held", kind: "number", cell: ({ name, in_use }) => amount(name, in_use) },
            { title: "In all", kind: "number", cell: ({ name, total }) => amount(name, total) },
          ]}
        />
      </Card>
    </>
  );
}
