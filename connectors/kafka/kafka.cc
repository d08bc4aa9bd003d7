#include "connectors/kafka/kafka.h"

#include "common/connector/connector.h"
#include "common/format/format.h"

namespace weir {
namespace {

using namespace declare;

constexpr DeclaredOption kGuarantee = Choice("sink.delivery-guarantee", "at-least-once|exactly-once|none",
                                             "See [exactly once](kafka.md#exactly-once). `at-least-once` sends rows at "
                                             "once, and repeats some after a crash. `none` works as that.")
                                          .Formerly("sink.semantic");
constexpr std::string_view kNoJava = "Java classes cannot be loaded";
constexpr std::string_view kNoCode = "a table may not load code";

// Those of both connectors, and then `own`.
std::vector<DeclaredOption> KafkaOptionsAnd(std::initializer_list<DeclaredOption> own) {
  std::vector<DeclaredOption> options = {
      Text("topic", "Names with `;` between them.").LocatesRows(VoidsPositions::kOnWholeNewList),
      Text("topic-pattern", "In place of `topic`, a regular expression for whole names."),
      Text("value.format", "The [format](formats.md) of a message's value, whose options then begin with `value.`."),
      Text("key.format", "The same for its key."),
      Text("key.fields-prefix", "What the names of the key's columns begin with, and its format leaves off."),
      Choice("value.fields-include", "ALL|EXCEPT_KEY", "The columns that make the value.").Default("ALL"),

      Choice("scan.bounded.mode", "unbounded|latest-offset|group-offsets|timestamp|specific-offsets", "Where to end.")
          .Default("unbounded"),
      Integer("scan.bounded.timestamp-millis", "For the mode `timestamp`.", 0),
      Text("scan.bounded.specific-offsets", "For that mode, such as `partition:0,offset:42;partition:1,offset:300`."),
      Duration("scan.topic-partition-discovery.interval",
               "How often to look for new partitions and topics, which are read from their start.")
          .Default("5 min"),

      Choice("sink.partitioner", "default|fixed|round-robin",
             "By default, keys go where Java clients put them. `fixed` gives each subtask one partition, and "
             "`round-robin` takes turns.")
          .Default("default"),
      Text("sink.transactional-id-prefix", "Ids also hold the job's id, so jobs may share a prefix.").Default("weir"),
      Choice("sink.on-missing-marker", "fail|resend|skip",
             "What a restore does with rows of which it [cannot tell](kafka.md#exactly-once) whether they were sent.")
          .Default("fail"),

      Text("properties.bootstrap.servers", "Brokers as `HOST:PORT`, with commas between them.")
          .Required()
          .TakesReferences(),
      Text("properties.group.id",
           "The group that gets each checkpoint's offsets, for monitoring and for `group-offsets`."),
      Switch("properties.commit.offsets.on.checkpoint", "If `false`, the group gets none.").Default("true"),
      Choice("properties.auto.offset.reset", "none|earliest|latest",
             "Where to go on, with a warning, if unread offsets were lost to retention or the log has changed. With "
             "`none` the job fails.")
          .Default("none"),
      Text("properties.sasl.jaas.config", "A login for PLAIN or SCRAM.").Secret(),
      Text("properties.ssl.keystore.type", "`PEM`, if the key store is not PKCS #12."),
      Path("properties.ssl.*.location", "A store, a certificate or a key.", "probe").TakesReferences(),
      Text("properties.*", "[Goes to librdkafka](kafka.md#connecting).").TakesReferences(),

      Refused("properties.interceptor.classes", kNoJava),
      Refused("properties.partitioner.class", "use 'sink.partitioner'"),
      Refused("properties.plugin.library.paths", kNoCode),
      Refused("properties.sasl.client.callback.handler.class", kNoJava),
      Refused("properties.sasl.kerberos.kinit.cmd", "a table may not run a command"),
      Refused("properties.sasl.login.callback.handler.class",
              "for OAUTHBEARER, set librdkafka's 'properties.sasl.oauthbearer.*'"),
      Refused("properties.ssl.engine.location", kNoCode),
      Refused("properties.ssl.providers", kNoCode),
      Refused("properties.transactional.id", "use 'sink.transactional-id-prefix'"),
  };
  // Checkpoints decide what is committed, no group is joined, and formats make the bytes.
  for (const char* key : {"sink.buffer-flush.max-rows",
                          "sink.buffer-flush.interval",
                          "sink.transaction-naming-strategy",
                          "properties.auto.commit.interval.ms",
                          "properties.client.dns.lookup",
                          "properties.client.id.prefix",
                          "properties.default.api.timeout.ms",
                          "properties.enable.auto.commit",
                          "properties.group.instance.id",
                          "properties.heartbeat.interval.ms",
                          "properties.key.deserializer",
                          "properties.key.serializer",
                          "properties.max.block.ms",
                          "properties.max.poll.interval.ms",
                          "properties.max.poll.records",
                          "properties.partition.assignment.strategy",
                          "properties.register.consumer.metrics",
                          "properties.session.timeout.ms",
                          "properties.ssl.enabled.protocols",
                          "properties.ssl.protocol",
                          "properties.value.deserializer",
                          "properties.value.serializer"}) {
    options.push_back(OnlyTunesFlink(key).TakesReferences());
  }
  options.insert(options.end(), own);
  return options;
}

}  // namespace

Connector KafkaConnector() {
  return {.name = "kafka",
          .make_source = MakeKafkaSource,
          .make_sink = MakeKafkaSink,
          .options = KafkaOptionsAnd({
              Text("format", "In place of `value.format`. Its options then have no `value.` before them."),
              Text("key.fields", "The columns that make a message's key, with `;` between them."),
              Choice("scan.startup.mode", "group-offsets|earliest-offset|latest-offset|timestamp|specific-offsets",
                     "Where to start.")
                  .Default("group-offsets"),
              Integer("scan.startup.timestamp-millis", "For the mode `timestamp`.", 0),
              Text("scan.startup.specific-offsets", "For that mode, as in `scan.bounded.specific-offsets`."),
              kGuarantee.Default("exactly-once").OnceDefaultedTo("at-least-once"),
          })};
}

Connector UpsertKafkaConnector() {
  // KafkaTable refuses 'format' with its cure.
  return {.name = "upsert-kafka",
          .make_source = MakeKafkaSource,
          .make_sink = MakeKafkaSink,
          .options = KafkaOptionsAnd({Text("format", ""), kGuarantee.Default("at-least-once")})};
}

}  // namespace weir
