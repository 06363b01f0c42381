package flinkstream;

import java.util.Optional;

/** Reads one format of messages. */
interface MessageDecoder {
  /** Returns nothing for a message that changes no row, such as a heartbeat. */
  Optional<Event> decode(KafkaMessage message);
}
