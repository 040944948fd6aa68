# The Flink plugin, and everything that needs a real Flink.
.PHONY: jar lint-java

JDK_PACKAGES := 'openjdk-17-jdk-headless|openjdk-21-jdk-headless' maven
MAVEN := mvn --batch-mode --quiet --file lib/java -Drevision=$(shell cat VERSION)

build: jar
jar: build/udfmetrics-flink.jar

build/udfmetrics-flink.jar: VERSION lib/java/pom.xml $(shell find lib/java/src -type f)
	@$(NEED) $(JDK_PACKAGES)
	rm -rf lib/java/target
	$(MAVEN) package
	install -D -m 644 lib/java/target/udfmetrics-flink.jar $@

# Building the jar is the other half: it compiles with -Xlint -Werror.
lint-java: jar
	$(MAVEN) checkstyle:check
