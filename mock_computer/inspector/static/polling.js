// One refresh at a time: twice a second while the page is visible, and at once when asked.

const PAUSE_MS = 500;
let wanted = false;
let wake = () => {};

export function pollNow() {
  wanted = true;
  wake();
}

export async function keepPolling(refresh) {
  document.addEventListener("visibilitychange", pollNow);
  for (;;) {
    wanted = false;
    await refresh().catch(reportError);
    if (wanted) continue;
    await new Promise((resolve) => {
      wake = resolve;
      if (!document.hidden) setTimeout(resolve, PAUSE_MS);
    });
  }
}
