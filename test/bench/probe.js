// Loaded into a worker, to tell the benchmark what the process has used.
process.on('message', () => {
  const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
  process.send({
    megabytes: process.memoryUsage.rss() / 2 ** 20,
    peakMegabytes: maxRSS / 1024,
    cpuMs: (userCPUTime + systemCPUTime) / 1000,
  });
});
process.on('disconnect', () => process.exit());
