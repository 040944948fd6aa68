package io.udfmetrics.flink;

import io.udfmetrics.wire.Protocol;
import io.udfmetrics.wire.Rendezvous;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.Selector;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The reporter's thread. It owns all state, has the metrics read and talks to the daemon. */
final class Pusher {
  private static final Logger LOG = LoggerFactory.getLogger(UdfMetricsReporter.class);
  private static final long TICK_MILLIS = 500;
  private static final long STOP_MILLIS = 2000;

  private final Catalog catalog;
  private final Tokens tokens;
  private final PythonOperators python;
  private final Selector selector;
  private final Queue<Runnable> work = new ConcurrentLinkedQueue<>();
  private final Thread thread = new Thread(this::run, "udfmetrics-reporter");
  private final long worker = new SecureRandom().nextLong() | 1;
  // Between scrapes only counts are read, so that little is lost if the JVM is killed.
  private final Every countsDue = new Every(Duration.ofSeconds(5));
  private final Every absenceWarning = new Every(Duration.ofMinutes(1));
  private final Every faultWarning = new Every(Duration.ofMinutes(1));
  private final Every stall = new Every(Duration.ofSeconds(10));
  private volatile boolean stopping;
  private Path socket;
  private Connection connection;

  private Pusher(Catalog catalog, Tokens tokens, PythonOperators python) throws IOException {
    this.catalog = catalog;
    this.tokens = tokens;
    this.python = python;
    selector = Selector.open();
  }

  static Pusher start(Catalog catalog, Tokens tokens, PythonOperators python) {
    try {
      Pusher pusher = new Pusher(catalog, tokens, python);
      pusher.thread.setDaemon(true);
      pusher.thread.start();
      return pusher;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Runs `task` on this thread before the next push. */
  void submit(Runnable task) {
    work.add(task);
  }

  /** Sends the last values, if the daemon takes them soon. */
  void stop() {
    stopping = true;
    selector.wakeup();
    try {
      thread.join(STOP_MILLIS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void run() {
    try (selector) {
      while (!stopping) {
        guarded(this::step);
        Thread.interrupted(); // the flag would end every wait at once
        selector.select(key -> {}, TICK_MILLIS);
      }
      guarded(this::sayGoodbye);
      guarded(() -> showWaiting(false));
      disconnect();
    } catch (IOException e) {
      LOG.error("The udfmetrics reporter has stopped.", e);
    }
  }

  private void step() {
    try {
      try {
        connect();
        connection.receive();
      } finally {
        catchUp(); // after receiving, so that an answer holds all that preceded the request
      }
      if (connection.flush()) {
        stall.restart();
        push(connection.wantsCollect());
        connection.flush();
      } else if (stall.isDue()) {
        warnOfAbsence("it does not read");
      }
    } catch (IOException e) {
      disconnect();
      showWaiting(true);
      warnOfAbsence(e.toString());
    } catch (RuntimeException | Error e) {
      disconnect(); // a frame may be half written
      throw e;
    }
  }

  private void connect() throws IOException {
    if (connection == null) {
      socket = Rendezvous.defaultSocket();
      connection = new Connection(socket, selector, worker);
      showWaiting(false);
      catalog.resendAll();
      tokens.resendAll();
      LOG.debug("Connected to the udfmetrics daemon at {}.", socket);
    }
  }

  private void catchUp() {
    for (Runnable task = work.poll(); task != null; task = work.poll()) {
      guarded(task);
    }
    guarded(python::settle);
    catalog.sweep();
  }

  private void push(boolean everything) {
    Catalog.Reading reading = Catalog.Reading.NONE;
    if (everything) {
      reading = Catalog.Reading.ALL;
      countsDue.restart();
    } else if (countsDue.isDue()) {
      reading = Catalog.Reading.COUNTS;
    }
    tokens.write(connection.out);
    catalog.write(connection.out, reading);
    if (everything || !connection.out.isEmpty()) {
      connection.endPush();
    }
  }

  private void sayGoodbye() {
    if (connection == null) {
      return;
    }
    catchUp();
    push(true);
    connection.out.begin(Protocol.BYE).end();
    long deadline = System.nanoTime() + Duration.ofMillis(STOP_MILLIS).toNanos();
    try {
      while (!connection.flush() && System.nanoTime() - deadline < 0) {
        selector.select(key -> {}, TICK_MILLIS);
      }
    } catch (IOException e) {
      warnOfAbsence(e.toString());
    }
  }

  private void disconnect() {
    if (connection != null) {
      try {
        connection.close();
      } catch (IOException e) {
        LOG.debug("Could not close the socket.", e);
      }
      connection = null;
    }
  }

  /** A new daemon reads workers' files before we reconnect, and must keep their tasks apart. */
  private void showWaiting(boolean waiting) {
    try {
      Path sign = Rendezvous.pluginSign(Rendezvous.defaultSocket());
      if (!waiting) {
        Files.deleteIfExists(sign);
      } else if (!Files.exists(sign)) {
        Files.createFile(sign);
      }
    } catch (IOException e) {
      LOG.trace("Could not reach the socket's directory.", e); // then no worker has a file there
    }
  }

  private void warnOfAbsence(String reason) {
    if (absenceWarning.isDue()) {
      LOG.warn(
          "No udfmetrics daemon answers at {} ({}), so no metrics are served. Start `udfmetrics"
              + " serve`, with the same UDFMETRICS_SOCKET as Flink.",
          socket,
          reason);
    }
  }

  /** Flink ends the JVM when one of its threads dies, so nothing may escape. */
  private void guarded(Runnable task) {
    try {
      task.run();
    } catch (RuntimeException | Error e) {
      if (faultWarning.isDue()) {
        LOG.warn("The udfmetrics reporter skipped some metrics.", e);
      }
    }
  }

  /** Is due at first, and then once a period. */
  private static final class Every {
    private final long period;
    private long next = System.nanoTime();

    Every(Duration period) {
      this.period = period.toNanos();
    }

    void restart() {
      next = System.nanoTime() + period;
    }

    boolean isDue() {
      boolean due = System.nanoTime() - next >= 0;
      if (due) {
        restart();
      }
      return due;
    }
  }
}
