// Says what a report's page shows, as the hexadecimal bytes of some JSON.
addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const seen = {
    sections: all("h2").map((heading) => heading.textContent),
    table: all("#results tr").map((row) => [...row.cells].map((cell) => cell.textContent)),
    pictures: all("img").map((picture) => picture.naturalWidth),
    charts: all("body > .figures svg").filter((chart) => chart.getBoundingClientRect().height > 100).length,
    reviewCharts: all("#review svg").filter((chart) => chart.getBoundingClientRect().height > 100).length,
    reviewNames: [...new Set(all("#review code").map((name) => name.textContent))],
    scripts: document.scripts.length,
    fetched: performance.getEntriesByType("resource").length,
    deadLinks: all("a").filter((link) => !document.getElementById(link.hash.slice(1))).length,
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  };
  const bytes = new TextEncoder().encode(JSON.stringify(seen));
  document.body.textContent = "PROBE:" + [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
});
