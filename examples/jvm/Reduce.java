import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;

/**
 * Reduces a direct buffer in place, while another thread keeps the collector busy.
 *
 * <pre>
 * mpicc -shared -fPIC -I$JAVA_HOME/include -I$JAVA_HOME/include/linux -o libworld.so world.c
 * javac *.java
 * export TUTTI_JOIN=$(tutti ticket --size 2 127.0.0.1:7440)
 * java -Djava.library.path=. Reduce &amp; java -Djava.library.path=. Reduce
 * </pre>
 */
public final class Reduce {
    private static final int COUNT = 1 << 17, LEAST_ROUNDS = 100, LEAST_COLLECTIONS = 20;

    private static final Object[] kept = new Object[1024];

    public static void main(String[] args) {
        Thread litterer = new Thread(Reduce::litter);
        litterer.setDaemon(true);
        litterer.start();

        try (World world = new World(System.getenv("TUTTI_JOIN"))) {
            ByteBuffer bytes = ByteBuffer.allocateDirect(8 * (COUNT + 1)).order(ByteOrder.nativeOrder());
            DoubleBuffer doubles = bytes.asDoubleBuffer();
            int rank = world.rank(), size = world.size(), round = 0;
            long before = collections();
            do {
                for (int i = 0; i < COUNT; i++) {
                    doubles.put(i, rank + i + round);
                }
                // The last element counts the ranks that want another round.
                doubles.put(COUNT, round < LEAST_ROUNDS || collections() - before < LEAST_COLLECTIONS ? 1 : 0);
                world.sum(bytes);
                for (int i = 0; i < COUNT; i++) {
                    if (doubles.get(i) != size * (size - 1) / 2 + (double) size * (i + round)) {
                        throw new IllegalStateException("round " + round + ", element " + i + ": " + doubles.get(i));
                    }
                }
                round++;
            } while (doubles.get(COUNT) > 0);
            System.out.printf("rank %d of %d: %d sums right during %d collections%n", rank, size, round, collections() - before);
        }
    }

    private static void litter() {
        for (int i = 0; ; i = (i + 1) % kept.length) {
            kept[i] = new byte[4096];
        }
    }

    private static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
    }
}
