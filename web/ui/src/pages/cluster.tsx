import type { JSX } from "preact";

import { count, visible } from "../format";
import { Badge, Card, Empty, Facts, Heading, Time } from "../parts/basics";
import { Table } from "../parts/table";
import { useSession } from "../session";
import type { Cluster } from "../types";

function Hosts({ cluster }: { cluster: Cluster }) {
  return (
    <div class="columns">
      <Card title="Hosts that have run this daemon's jobs">
        {cluster.hosts.length === 0 ? (
          <Empty title="None since this daemon started" />
        ) : (
          <Table
            label="Hosts"
            rows={cluster.hosts}
            keyOf={(host) => host.name}
            columns={[
              {
                title: "Host",
                kind: "wide",
                cell: (host) => <b class="line">{visible(host.name)}</b>,
              },
              { title: "Attempts", kind: "number", cell: (host) => count(host.attempts) },
              { title: "Last heard", kind: "number", cell: (host) => <Time at={host.heard_at} /> },
            ]}
          />
        )}
      </Card>
      <Card title="This host">
        <Facts
          facts={{
            Name: visible(cluster.host),
            NATS: cluster.connected ? (
              <Badge tone="succeeded">Connected</Badge>
            ) : (
              <Badge tone="failed">Away</Badge>
            ),
            Error: visible(cluster.error ?? ""),
            "In the stream": count(cluster.backlog),
            "Ours, sent out": count(cluster.outstanding),
            "Running here": count(cluster.running),
          }}
        />
      </Card>
    </div>
  );
}

export function ClusterPage(): JSX.Element {
  const { cluster } = useSession().stats;
  return (
    <>
      <Heading title="Cluster" />
      {cluster ? (
        <Hosts cluster={cluster} />
      ) : (
        <Card>
          <Empty title="This daemon is in no cluster">
            Set cluster.url to share jobs with other hosts.
          </Empty>
        </Card>
      )}
    </>
  );
}
