import { test as base, expect } from "@playwright/test";
import { freeAddress, Node } from "./node";

interface Fixtures {
  /** A standalone node with an empty flow. */
  node: Node;
  /** Three nodes, n1 to n3. They need the ZooKeeper that test/browser starts. */
  trio: [Node, Node, Node];
  /** Loads a view, such as "/cluster", by a sign-in link: the admin's, unless a token is given. */
  open: (node: Node, path?: string, token?: string) => Promise<void>;
  /** Any console error or request to another host fails the test. A test that provokes an error lists it here. */
  expectedErrors: RegExp[];
}

async function running(nodes: Node[], use: () => Promise<void>) {
  try {
    await Promise.all(nodes.map((node) => node.start()));
    await use();
  } finally {
    await Promise.all(nodes.map((node) => node.remove()));
    await base.info().attach("log", { body: nodes.map((node) => node.log).join("\n") });
  }
}

export const test = base.extend<Fixtures>({
  node: async ({ page }, use) => {
    const node = new Node(await freeAddress());
    await running([node], async () => {
      await use(node);
      await page.close(); // Or it would report the node's end.
    });
  },

  trio: async ({ page }, use) => {
    const zookeeper = process.env.CANVAS_TEST_ZOOKEEPER;
    if (!zookeeper) throw new Error("This test needs ZooKeeper. Run it with: go test -tags services ./test/browser");
    const cluster = ["--zookeeper", `${zookeeper}/canvas${Date.now()}`];
    const member = async (name: string) =>
      new Node(await freeAddress(), [...cluster, "--name", name, "--peer-listen", await freeAddress()]);
    const trio = await Promise.all([member("n1"), member("n2"), member("n3")]);
    await running(trio, async () => {
      await use(trio);
      await page.close();
    });
  },

  open: async ({ page }, use) => {
    await use(async (node, path = "", token = node.token) => {
      await page.goto("about:blank");
      await page.goto(`${node.url}/nifi${path}#token=${token}`);
      await expect(page.getByRole("navigation", { name: "Pages" })).toBeVisible();
    });
  },

  expectedErrors: [
    async ({ context }, use) => {
      const expected: RegExp[] = [];
      const seen: string[] = [];
      context.on("console", (message) => message.type() === "error" && seen.push(`${message.text()} ${message.location().url}`));
      context.on("weberror", (error) => seen.push(String(error.error().stack)));
      context.on("request", (request) => request.url().includes("http://127.0.0.1:") || seen.push(`loaded ${request.url()}`));
      await use(expected);
      expect(seen.filter((error) => !expected.some((pattern) => pattern.test(error)))).toEqual([]);
    },
    { auto: true },
  ],
});

export { expect };
