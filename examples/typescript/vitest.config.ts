import { defineConfig } from "vitest/config";

export default defineConfig({
  // Under `explore`, a test may have to sit out a request that is never answered.
  test: { testTimeout: 30_000 },
});
